package admin

import (
	"context"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
)

// Schedules is a caller's requests about schedules. They are changed through the policy.
type Schedules struct{ *Caller }

// Schedules describes the policy's schedules.
func (c *Caller) Schedules() Schedules { return Schedules{c} }

// ScheduleInfo describes a schedule, and how far it has come.
type ScheduleInfo struct {
	Name string `json:"name"`
	// It has either Cron and TimeZone or Every, and either Queue or Topic.
	Cron     string `json:"cron,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	Every    string `json:"every,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Topic    string `json:"topic,omitempty"`

	// Next is the occurrence that is awaited. It is in the past while the schedule is behind.
	Next time.Time `json:"next,omitzero"`
	// Last is the latest occurrence that was published, and LastID its message.
	Last      time.Time `json:"last,omitzero"`
	LastID    uint64    `json:"last_id,omitempty"`
	Published int64     `json:"published"`
	Missed    int64     `json:"missed"`

	// Blocked says what keeps Next from being published, if anything does.
	Blocked string `json:"blocked,omitempty"`
	// LastRefusal stays when the schedule has recovered.
	LastRefusal *ScheduleRefusal `json:"last_refusal,omitempty"`
}

// ScheduleRefusal is why a schedule's message was not stored.
type ScheduleRefusal struct {
	At      time.Time    `json:"at"`
	Code    refusal.Code `json:"code"`
	Limit   string       `json:"limit,omitempty"`
	Message string       `json:"message"`
}

// List describes those that the caller may view, by name.
func (c Schedules) List(ctx context.Context) ([]ScheduleInfo, error) {
	var doc *policy.Document
	var states []fsm.ScheduleState
	var may *auth.Permissions
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		doc, states, may = state.Policy(), state.Schedules(), p
		return p.NeedAny(access.View).OrNil()
	})
	if err != nil {
		return nil, err
	}
	doc = may.Visible(doc)
	all := []ScheduleInfo{}
	for i := range states {
		if settings, visible := doc.Schedules[states[i].Name]; visible {
			all = append(all, describeSchedule(&settings, &states[i]))
		}
	}
	return all, nil
}

func describeSchedule(settings *policy.Schedule, state *fsm.ScheduleState) ScheduleInfo {
	utc := func(t sat.Time) time.Time { return time.Unix(0, t.Nanos()).UTC() }
	info := ScheduleInfo{Name: state.Name, LastID: state.LastID, Published: state.Published, Missed: state.Missed}
	if settings.Every != nil {
		info.Every = settings.Every.String()
	} else {
		info.Cron, info.TimeZone = *settings.Cron, settings.Zone()
	}
	if to := settings.Destination(); to.Topic {
		info.Topic = string(to.Name)
	} else {
		info.Queue = string(to.Name)
	}
	if !state.Last.IsZero() {
		info.Last = utc(state.Last)
	}
	if r := state.Refusal; r.Code != "" {
		info.LastRefusal = &ScheduleRefusal{At: utc(r.At), Code: r.Code, Limit: r.Limit, Message: r.String()}
		if state.Blocked {
			info.Blocked = info.LastRefusal.Message
		}
	}
	if times, err := settings.Timetable(); err != nil {
		info.Blocked = err.Error()
	} else {
		info.Next = times.Next(utc(state.Through))
	}
	return info
}
