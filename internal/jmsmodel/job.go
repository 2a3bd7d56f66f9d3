package jmsmodel

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A job is stored as a message of destination.Jobs, whose key lists where it sends. It never expires. These
// properties keep what would otherwise be lost.
const (
	userProperty       = "sluice.user"
	groupProperty      = "sluice.group"
	expirationProperty = "sluice.expiration"
)

// Job is a message that the scheduler has yet to send, once or again.
type Job struct {
	// Message is as it was sent, with the scheduler's properties.
	*Message
	// Name is its scheduledJobId.
	Name string
	// Sender is the user whose publish quotas it spends.
	Sender string

	number uint64
	// fired counts its occurrences so far.
	fired int64
}

// ToJob makes the message that stands for m until it is due.
func (m *Message) ToJob(sender string, now time.Time) (job message.Message, _ *refusal.Error) {
	occurrence, badMessage := m.withoutTiming().toBroker(now, 0) // whatever would be refused then is refused now
	timing, badTiming := m.Timing()
	if err := cmp.Or(badMessage, badTiming); err != nil {
		return job, err
	}
	targets, key := make([]destination.Destination, len(occurrence)), make([]string, len(occurrence))
	for i := range occurrence {
		targets[i] = occurrence[i].Destination()
		key[i] = targets[i].String()
	}
	stored := m.without(userProperty, groupProperty, expirationProperty)
	stored.Properties = append(stored.Properties,
		javaio.Entry{Name: userProperty, Value: javaio.Text(sender)},
		javaio.Entry{Name: groupProperty, Value: javaio.Text(m.Group)},
		javaio.Entry{Name: expirationProperty, Value: javaio.Value{Type: javaio.Long, Bits: m.Expiration}})
	stored.Destination, stored.Group, stored.Expiration = DestinationOf(destination.Jobs, false), strings.Join(key, ","), 0
	if stored.Transaction = (TransactionID{}); max(len(stored.Group), len(m.Group)) > message.MaxKey {
		return job, refusal.New(refusal.TooLarge, "a scheduled message's group, and its list of destinations, may have %d bytes each; "+
			"use a shorter one, or a route", message.MaxKey)
	}
	messages, err := stored.toBroker(now, 0)
	if err != nil {
		return job, err
	}
	job = messages[0]
	if job.For, job.Delay = targets, timing.Wait(); timing.cron != nil {
		job.HoldUntil(timing.cron.Next(now).Add(timing.Wait()), now)
	}
	return job, nil
}

// JobOf is the inverse of ToJob. The job aliases d's body and attachment.
func JobOf(d *message.Delivery) *Job {
	stored := FromBroker(d, "")
	j := newJob(stored.without(userProperty, groupProperty, expirationProperty, JobIDProperty), d)
	j.Name = cmp.Or(stored.property(JobIDProperty).Text, j.Name) // a migrated job keeps its own
	j.Sender = stored.property(userProperty).Text
	j.Group, j.Expiration = stored.property(groupProperty).Text, stored.property(expirationProperty).Bits
	j.Destination = Destination{}
	for target := range strings.SplitSeq(d.Key, ",") {
		to := destination.Parse(target)
		j.Destination = j.Destination.and(DestinationOf(to.Name, to.Topic))
	}
	return j
}

// DelayedJob is a message that waits at its own destination until due, as a job. Marked reports whether it says that
// the scheduler's properties asked for that, which those of the first release do not.
func DelayedJob(d *message.Delivery, from destination.Name, due time.Time) (j *Job, marked bool) {
	stored := FromBroker(d, from)
	j = newJob(stored.without(JobIDProperty), d)
	j.setProperty(delayProperty, javaio.Value{Type: javaio.Long, Bits: due.Sub(d.Published).Milliseconds()})
	return j, stored.property(JobIDProperty).Text == j.Name
}

func newJob(m *Message, d *message.Delivery) *Job {
	m.Redeliveries = 0
	return &Job{Message: m, Name: jobID(d.ID), number: d.ID, fired: int64(d.Attempt - 1)}
}

// and adds a member to a composite, or starts one.
func (d Destination) and(member Destination) Destination {
	switch {
	case d.Name == "":
		return member
	case member.Kind == d.Kind:
		return Destination{d.Kind, d.Name + "," + member.Name}
	}
	return Destination{d.Kind, d.Name + "," + member.String()}
}

// Fire returns what a job that is due sends now, and when it is next due, which is zero if it is done.
//
// A cron job that also repeats sends nothing itself. Each time it starts another job, which does the repeating.
func (j *Job) Fire(now time.Time) (messages []message.Message, next time.Time, _ *refusal.Error) {
	timing, err := j.Timing()
	switch {
	case err != nil:
		return nil, next, err
	case timing.cron != nil:
		next = timing.cron.Next(now)
	case timing.repeat < 0 || j.fired < timing.repeat:
		next = now.Add(max(timing.period, minPeriod))
	}
	if timing.cron != nil && timing.repeat != 0 {
		series, err := j.without(cronProperty).ToJob(j.Sender, now)
		return []message.Message{series}, next, err
	}
	m := j.withoutTiming()
	if m.setProperty(JobIDProperty, javaio.Text(j.Name)); timing.Recurs() {
		m.ID = MessageID{Connection: fmt.Sprint("ID:job-", j.number), Sequence: j.fired + 1}
	}
	if m.Timestamp > 0 && m.Expiration > 0 { // its lifetime starts now
		life := m.Expiration - m.Timestamp
		m.Timestamp = now.UnixMilli()
		m.Expiration = m.Timestamp + min(life, math.MaxInt64-m.Timestamp)
	}
	messages, err = m.toBroker(now, 0)
	return messages, next, err
}

// Listing is the job as the reply to a BROWSE shows it.
func (j *Job) Listing(now time.Time) *Message {
	m := j.without()
	m.setProperty(JobIDProperty, javaio.Text(j.Name))
	if m.Origin = m.Destination; m.Expiration <= now.UnixMilli() { // the client would hide it
		m.Expiration = 0
	}
	return m
}
