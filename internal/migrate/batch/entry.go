package batch

import (
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// The properties that ActiveMQ's scheduler reads and sets.
const (
	Delay  = "AMQ_SCHEDULED_DELAY"
	Period = "AMQ_SCHEDULED_PERIOD"
	Repeat = "AMQ_SCHEDULED_REPEAT"
	Cron   = "AMQ_SCHEDULED_CRON"
	JobID  = jmsmodel.JobIDProperty
)

// ActiveMQ gives a dead letter at least one of these.
const (
	failureCause       = "dlqDeliveryFailureCause"
	originalExpiration = "originalExpiration"
)

// Entry is one message of a batch.
type Entry struct {
	jmsmodel.Message
	// Due is when a scheduled message is next to be sent, in milliseconds since 1970.
	Due int64
}

// Property is Null if there is none.
func (e *Entry) Property(name string) javaio.Value {
	if i := slices.IndexFunc(e.Properties, func(p javaio.Entry) bool { return p.Name == name }); i >= 0 {
		return e.Properties[i].Value
	}
	return javaio.Value{}
}

// Remove deletes properties. Like Set, it leaves a copy of the entry as it was.
func (e *Entry) Remove(names ...string) {
	e.Properties = slices.DeleteFunc(slices.Clone(e.Properties), func(p javaio.Entry) bool { return slices.Contains(names, p.Name) })
}

// Set gives a property a value.
func (e *Entry) Set(name string, value javaio.Value) {
	e.Remove(name)
	e.Properties = append(e.Properties, javaio.Entry{Name: name, Value: value})
}

// IsDeadLetter tells one from a message that was forwarded, and from one that an operator has sent back
// from a dead-letter queue, which keeps the properties.
func (e *Entry) IsDeadLetter() bool {
	marked := e.Property(failureCause).Type != javaio.Null || e.Property(originalExpiration).Type != javaio.Null
	sentBack := IsDeadLetterQueue(e.Origin) && !IsDeadLetterQueue(e.Destination)
	return marked && e.Origin.Name != "" && !sentBack
}

// IsDeadLetterQueue goes by the name, which is all that ActiveMQ shows.
func IsDeadLetterQueue(d jmsmodel.Destination) bool {
	return d.BrokerName().AsksForDeadLetters() || strings.Contains(d.Name, "DLQ")
}

// Translated is an entry as the broker takes it.
type Translated struct {
	Messages []message.Message
	// Dead says that it died, for Reason, in the queue that it is addressed to.
	Dead   bool
	Reason string
}

// Translate is for an entry that a user stores now.
func (e Entry) Translate(target Target, user string, now time.Time) (Translated, *refusal.Error) {
	if target == (Target{}) {
		return e.schedule(user, now)
	}
	var t Translated
	// A broker with no scheduler leaves these on a message that is ready.
	e.Remove(Delay, Period, Repeat, Cron)
	switch {
	case target.Durable != "":
	case target.Destination.BrokerName().IsPattern(): // it stands for the queues of several virtual topics
		e.Destination = e.Origin
	case e.IsDeadLetter() && e.Origin.Kind == jmsmodel.Queue && e.Origin.BrokerName().Check() == nil:
		t.Dead, t.Reason = true, e.Property(failureCause).String()
		e.Destination, e.Origin = e.Origin, jmsmodel.Destination{}
	default:
		e.Destination = target.Destination
	}
	var err *refusal.Error
	if t.Messages, err = e.ToBroker(now); err != nil {
		return t, err
	}
	t.Messages = t.Messages[:1] // the target gets one, also of a composite
	if e.Expiration > 0 {
		t.Messages[0].TTL = time.Duration(min(max(e.Expiration-now.UnixMilli(), 1), limits.MaxDuration.Milliseconds())) * time.Millisecond
	}
	return t, nil
}

// schedule makes a job even of a plain delay, since only a job keeps the id by which a program may cancel it.
func (e Entry) schedule(user string, now time.Time) (Translated, *refusal.Error) {
	job, err := e.ToJob(user, now)
	job.HoldUntil(time.UnixMilli(max(e.Due, now.UnixMilli()+1)), now)
	return Translated{Messages: []message.Message{job}}, err
}

// CheckZone is for a node. It refuses a cron job that is not due at one of its own times, as that node reads them.
func (e *Entry) CheckZone() *refusal.Error {
	timing, err := e.Timing()
	if err != nil || e.Property(Cron).String() == "" {
		return err
	}
	due := time.UnixMilli(e.Due)
	for _, tick := range []time.Time{due, due.Add(-timing.Wait())} { // only its first occurrence waits
		job, err := e.ToJob("", tick.Add(-time.Minute))
		if err != nil || !time.UnixMilli(job.At).Add(-timing.Wait()).After(tick) {
			return err
		}
	}
	return refusal.New(refusal.BadRequest, "ActiveMQ has it due at %s, which the cron entry %.60q does not name in the node's time zone; "+
		"start the nodes with TZ set to that of ActiveMQ", due.Format("2006-01-02 15:04 MST"), e.Property(Cron))
}
