package policy

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/timetable"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Schedule publishes a message at set times. Its methods apply the defaults.
type Schedule struct {
	Cron     *string   `json:"cron,omitempty"`
	TimeZone *string   `json:"time_zone,omitempty"`
	Every    *Duration `json:"every,omitempty"`
	CatchUp  *Duration `json:"catch_up,omitempty"`

	Queue    *string           `json:"queue,omitempty"`
	Topic    *string           `json:"topic,omitempty"`
	Body     *string           `json:"body,omitempty"`
	Key      *string           `json:"key,omitempty"`
	Priority *int64            `json:"priority,omitempty"`
	TTL      *Duration         `json:"ttl,omitempty"`
	Headers  map[string]string `json:"headers,omitempty"`
}

// The headers that every scheduled message has. A JMS selector can name them.
const (
	ScheduleHeader    = "schedule"
	ScheduledAtHeader = "scheduled_at"
)

const (
	maxSchedules = 1000
	minInterval  = time.Second
	maxCatchUp   = 24 * time.Hour
	maxBody      = 64 << 10
	maxHeaders   = 32
	// maxValue bounds a message's key, and the value of a header.
	maxValue = 1024
)

var scheduleKeys = table[Schedule]{
	key("cron", checkedText(checkCron), func(s *Schedule) **string { return &s.Cron },
		"when it occurs, as minute, hour, day, month and weekday"),
	key("time_zone", checkedText(checkZone), func(s *Schedule) **string { return &s.TimeZone },
		"whose clocks cron goes by (default UTC)"),
	key("every", notation[Duration]{"duration", parseInterval, Duration.String}, func(s *Schedule) **Duration { return &s.Every },
		"interval at which it occurs, in place of cron"),
	key("catch_up", notation[Duration]{"duration", parseCatchUp, Duration.String}, func(s *Schedule) **Duration { return &s.CatchUp },
		"how late an occurrence may be published once the next is due (default 5m)"),
	key("queue", checkedText(checkDestination), func(s *Schedule) **string { return &s.Queue },
		"queue that it publishes to"),
	key("topic", checkedText(checkDestination), func(s *Schedule) **string { return &s.Topic },
		"topic that it publishes to, in place of a queue"),
	key("body", freeText(maxBody), func(s *Schedule) **string { return &s.Body },
		"the message's body (default: empty)"),
	key("key", freeText(maxValue), func(s *Schedule) **string { return &s.Key },
		"the message's key (default: none)"),
	key("priority", integer(0, queue.Priorities-1), func(s *Schedule) **int64 { return &s.Priority },
		"the message's priority (default 4)"),
	key("ttl", duration, func(s *Schedule) **Duration { return &s.TTL },
		"the message's time to live (default: for ever)"),
}

// Timetable says when the schedule occurs. It reads time-zone data, so Apply must not ask.
func (s *Schedule) Timetable() (timetable.Timetable, error) {
	if s.Every != nil {
		return timetable.Every(*s.Every), nil
	}
	zone, err := timetable.Zone(s.Zone())
	if err != nil {
		return nil, err
	}
	return timetable.Cron(valueOr(s.Cron, ""), zone)
}

// Zone names the time zone of a cron expression.
func (s *Schedule) Zone() string { return valueOr(s.TimeZone, "UTC") }

// SameTimes reports whether two schedules have one timetable.
func (s *Schedule) SameTimes(other *Schedule) bool {
	return valueOr(s.Cron, "") == valueOr(other.Cron, "") && s.Zone() == other.Zone() && valueOr(s.Every, 0) == valueOr(other.Every, 0)
}

// MayBeLate is how late an occurrence may be published, once the next is due too.
func (s *Schedule) MayBeLate() time.Duration { return durationOr(s.CatchUp, 5*time.Minute) }

// Destination has no name if the schedule gives none, as one in a change may not.
func (s *Schedule) Destination() destination.Destination {
	return destination.Destination{Name: destination.Name(valueOr(s.Topic, valueOr(s.Queue, ""))), Topic: s.Topic != nil}
}

// Message is what the schedule called name publishes for one occurrence.
func (s *Schedule) Message(name string, at time.Time) message.Message {
	to := s.Destination()
	m := message.Message{
		To: to.Name, Topic: to.Topic, Key: valueOr(s.Key, ""), Body: []byte(valueOr(s.Body, "")),
		Priority: int(valueOr(s.Priority, message.DefaultPriority)), TTL: durationOr(s.TTL, 0),
		Headers: []message.Header{{Name: ScheduleHeader, Value: name}, {Name: ScheduledAtHeader, Value: at.UTC().Format(time.RFC3339Nano)}},
	}
	for header, value := range sorted(s.Headers) {
		m.Headers = append(m.Headers, message.Header{Name: header, Value: value})
	}
	return m
}

// overlay first drops what the new settings take the place of.
func (s *Schedule) overlay(from *Schedule) {
	if from.Every != nil {
		s.Cron, s.TimeZone = nil, nil
	}
	if from.Cron != nil {
		s.Every = nil
	}
	if from.Queue != nil || from.Topic != nil {
		s.Queue, s.Topic = nil, nil
	}
	scheduleKeys.overlay(s, from)
	s.Headers = maps.Clone(s.Headers)
	for header, value := range from.Headers {
		s.Headers = put(s.Headers, header, value)
	}
}

func (s *Schedule) unset(key string) error {
	switch group, header, one := strings.Cut(key, "."); {
	case fold(group) != headersGroup:
		return scheduleKeys.unset(s, key)
	case one:
		s.Headers = maps.Clone(s.Headers)
		delete(s.Headers, header)
	default:
		s.Headers = nil
	}
	return nil
}

func (p Place) header(name string) Place { return p.at(headersGroup + "." + name) }

// check is for Apply, and so leaves text to checkText.
func (s *Schedule) check(place Place) error {
	switch {
	case s.Cron == nil && s.Every == nil:
		return place.errorf(`it does not say when; add cron, such as "0 2 * * *", or every, such as 5m`)
	case s.Cron != nil && s.Every != nil:
		return place.at("every").errorf("cron says when too; keep one of the two")
	case s.Every != nil && s.TimeZone != nil:
		return place.at("time_zone").errorf("an interval has no use for it; remove it, or use cron in place of every")
	case s.Queue == nil && s.Topic == nil:
		return place.errorf("it does not say where to publish; add queue or topic")
	case s.Queue != nil && s.Topic != nil:
		return place.at("topic").errorf("queue says where too; keep one of the two")
	case len(s.Headers) > maxHeaders:
		return place.errorf("it has %d headers; use at most %d", len(s.Headers), maxHeaders)
	}
	return scheduleKeys.check(place, s)
}

// checkText looks at all that needs Unicode tables, time-zone data or the cron library.
func (s *Schedule) checkText(place Place) error {
	if err := destination.Name(place.Name).Check(); err != nil {
		return &problem{place, err}
	}
	for header, value := range sorted(s.Headers) {
		if err := checkHeader(header, value); err != nil {
			return &problem{place.header(header), err}
		}
	}
	return scheduleKeys.checkNames(place, s)
}

func checkHeader(name, value string) error {
	switch name {
	case "":
		return errors.New("a header has no name; give it one")
	case ScheduleHeader, ScheduledAtHeader:
		return errors.New("every scheduled message has this header already; use another name")
	}
	if _, err := parseHeaderName(name); err != nil {
		return err
	}
	_, err := freeText(maxValue).parse(value)
	return err
}

// textKind is the type of a value that is kept as it is typed, spaces and all.
const textKind = "text"

func checkedText(check func(string) error) notation[string] {
	parse := func(text string) (string, error) { return text, check(text) }
	return notation[string]{textKind, parse, func(text string) string { return text }}
}

func freeText(most int) notation[string] {
	return checkedText(func(text string) error {
		if len(text) > most || !utf8.ValidString(text) {
			return fmt.Errorf("it must be UTF-8 text of at most %s; keep the data elsewhere, and refer to it", limits.Size(most))
		}
		return nil
	})
}

func checkCron(expression string) error {
	if err := checkQuotes(expression); err != nil {
		return err
	}
	_, err := timetable.Cron(expression, time.UTC)
	return err
}

func checkZone(name string) error {
	if err := checkQuotes(name); err != nil {
		return err
	}
	_, err := timetable.Zone(name)
	return err
}

func checkDestination(name string) error {
	switch err := checkQuotes(name); {
	case err != nil:
		return err
	case destination.Name(name).IsTemporary():
		return errors.New("a temporary destination ends with its session, and a schedule does not; name a lasting one")
	}
	return destination.Name(name).Check()
}

func parseInterval(text string) (Duration, error) {
	d, err := parseDuration(text)
	if err == nil && (time.Duration(d) < minInterval || time.Duration(d)%time.Millisecond != 0) {
		return 0, fmt.Errorf("%s is too fine; use at least %s, in whole milliseconds", d, Duration(minInterval))
	}
	return d, err
}

func parseCatchUp(text string) (Duration, error) {
	d, err := parseDuration(text)
	if err == nil && time.Duration(d) > maxCatchUp {
		return 0, fmt.Errorf("%s is too long; use at most %s", d, Duration(maxCatchUp))
	}
	return d, err
}
