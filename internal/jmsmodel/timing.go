package jmsmodel

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/timetable"
)

// The scheduler's properties.
const (
	delayProperty  = "AMQ_SCHEDULED_DELAY"
	periodProperty = "AMQ_SCHEDULED_PERIOD"
	repeatProperty = "AMQ_SCHEDULED_REPEAT"
	cronProperty   = "AMQ_SCHEDULED_CRON"
	// JobIDProperty is in all that the scheduler sends. A message that has it is not scheduled again.
	JobIDProperty = "scheduledJobId"
)

const (
	// maxRepeat is ActiveMQ's maxRepeatAllowed.
	maxRepeat = 1000
	// minPeriod is about as fast as ActiveMQ repeats.
	minPeriod = 100 * time.Millisecond
)

// jobPrefix is followed by the number of the stored message, by which an id leads straight to its job.
const jobPrefix = "ID:scheduler:0:0:"

func jobID(number uint64) string { return jobPrefix + strconv.FormatUint(number, 10) }

// JobNumber returns the number of the stored message in a scheduledJobId, unless another broker gave out that id.
func JobNumber(id string) (number uint64, ok bool) {
	digits, ours := strings.CutPrefix(id, jobPrefix)
	number, err := strconv.ParseUint(digits, 10, 64)
	return number, ours && err == nil && number != 0
}

// Timing is what a message's properties ask of the scheduler.
type Timing struct {
	delay, period time.Duration
	// repeat counts the occurrences after the first. It is negative if they never end.
	repeat int64
	// cron is nil if there is no expression.
	cron timetable.Timetable
}

// Recurs reports whether the message is sent more than once.
func (t *Timing) Recurs() bool { return t.repeat != 0 || t.cron != nil }

// Wait is how long the first occurrence follows the send, or the first time of a cron expression.
func (t *Timing) Wait() time.Duration { return cmp.Or(t.delay, t.period) }

// NeedsJob reports whether a message cannot just wait in its queue: it recurs, or has no one queue until it is due.
func (t *Timing) NeedsJob(to Destination) bool {
	return t.Recurs() || t.Wait() > 0 && (to.IsTopic() || strings.Contains(to.Name, ","))
}

// Scheduled reports whether m is for the scheduler. As in ActiveMQ, a repeat alone does not make it so.
func (m *Message) Scheduled() bool {
	return (m.has(delayProperty) || m.has(periodProperty) || m.has(cronProperty)) && !m.has(JobIDProperty)
}

// Timing reads the scheduler's properties. Like ActiveMQ, it goes by the machine's time zone.
func (m *Message) Timing() (t Timing, _ *refusal.Error) {
	delay, badDelay := m.Number(delayProperty)
	period, badPeriod := m.Number(periodProperty)
	repeat, badRepeat := m.Number(repeatProperty)
	if err := cmp.Or(badDelay, badPeriod, badRepeat); err != nil {
		return t, err
	}
	if repeat > maxRepeat {
		return t, refusal.New(BadFormat, "%s is %d; use at most %d, or -1 to repeat until the job is removed", repeatProperty, repeat, maxRepeat)
	}
	t = Timing{delay: millis(max(delay, 0)), period: millis(max(period, 0)), repeat: repeat}
	if expression := m.property(cronProperty).String(); expression != "" {
		var err error
		if t.cron, err = parseCron(expression, time.Local); err != nil {
			return t, refusal.New(refusal.BadRequest, "%s is %.60q: %v", cronProperty, expression, err)
		}
	}
	return t, nil
}

// BadFormat is a kind of refusal for which JMS has an exception of its own.
const BadFormat refusal.Code = "bad_request: message"

// Number reads a property that is a whole number, or the text of one. It is 0 if there is none.
func (m *Message) Number(name string) (int64, *refusal.Error) {
	v := m.property(name)
	n, err := strconv.ParseInt(v.String(), 10, 64)
	if err != nil && v.Type != javaio.Null {
		return 0, refusal.New(refusal.BadRequest, "%s is %.40q; give a whole number", name, v)
	}
	return n, nil
}

// Lookup returns a property as text, and reports whether m has it.
func (m *Message) Lookup(name string) (string, bool) { return m.property(name).String(), m.has(name) }

func (m *Message) has(name string) bool { return m.property(name).Type != javaio.Null }

// without is a copy of m that lacks some properties, and whose others may be changed.
func (m *Message) without(names ...string) *Message {
	bare := *m
	bare.Properties = slices.DeleteFunc(slices.Clone(m.Properties), func(p javaio.Entry) bool { return slices.Contains(names, p.Name) })
	return &bare
}

func (m *Message) withoutTiming() *Message {
	return m.without(delayProperty, periodProperty, repeatProperty, cronProperty, JobIDProperty)
}

// A message that waits in its own queue is stored with a null JobIDProperty, as it has no number until then.
var pendingJobID = javaio.Entry{Name: JobIDProperty}

func isPendingJobID(p javaio.Entry) bool { return p.Name == JobIDProperty && p.Type == javaio.Null }

// delayed returns m as it is to wait at its destination, and for how many milliseconds.
func (m *Message) delayed() (*Message, int64, *refusal.Error) {
	if !m.Scheduled() {
		if slices.ContainsFunc(m.Properties, isPendingJobID) {
			m = m.without(JobIDProperty)
		}
		return m, 0, nil
	}
	timing, err := m.Timing()
	if err != nil {
		return nil, 0, err
	}
	if timing.Recurs() {
		return nil, 0, refusal.New(refusal.BadRequest, "%s and %s need the scheduler, which an older node of this cluster does not know; "+
			"upgrade or remove those that `sluice cluster status` shows with an older version", cronProperty, repeatProperty)
	}
	m = m.withoutTiming()
	m.Properties = append(m.Properties, pendingJobID)
	return m, timing.Wait().Milliseconds(), nil
}

// nameJob completes what delayed began.
func (m *Message) nameJob(number uint64) {
	if at := slices.IndexFunc(m.Properties, isPendingJobID); at >= 0 {
		m.Properties[at].Value = javaio.Text(jobID(number))
	}
}
