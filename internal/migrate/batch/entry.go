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
	JobID  = "scheduledJobId"
)

// ActiveMQ gives a dead letter at least one of these.
const (
	failureCause       = "dlqDeliveryFailureCause"
	originalExpiration = "originalExpiration"
)

// Entry is one message of a batch.
type Entry struct {
	jmsmodel.Message
	// Due is when a scheduled message is next to be sent, in milliseconds since 1970. It is 0 if its cron entry says.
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

// Translate is for an entry that is stored now.
func (e Entry) Translate(target Target, now time.Time) (Translated, *refusal.Error) {
	if target == (Target{}) {
		return e.schedule(now)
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

// schedule has the message sent now, with the delay that it has left.
func (e Entry) schedule(now time.Time) (Translated, *refusal.Error) {
	if e.Timestamp > 0 && e.Expiration > 0 { // its time to live has not begun
		e.Expiration = now.UnixMilli() + min(e.Expiration-e.Timestamp, limits.MaxDuration.Milliseconds())
		e.Timestamp = now.UnixMilli()
	}
	if e.Due != 0 {
		e.Set(Delay, javaio.Value{Type: javaio.Long, Bits: max(e.Due-now.UnixMilli(), 1)})
	}
	if timing, err := e.Timing(); err == nil && timing.NeedsJob(e.Destination) {
		job, err := e.ToJob("", now)
		return Translated{Messages: []message.Message{job}}, err
	}
	messages, err := e.ToBroker(now)
	return Translated{Messages: messages}, err
}
