// Package message is a message as the client's frames, the broker and the log all hold it, so that
// it passes between them without being copied field by field.
//
// A new field is declared here, and listed once for the wire, in transport/wire, and once for the
// log, in fsm. What it means to a protocol or a rule is left to those.
package message

import (
	"time"

	"github.com/sluicemq/sluice/internal/destination"
)

const (
	// DefaultPriority is the priority of a message that names none, as in JMS.
	DefaultPriority = 4
	// Overhead is what a message costs a producer's window beyond its own bytes.
	Overhead = 256
	// MaxKey bounds the bytes of a key, and of a dedup id.
	MaxKey = 1024
	// MaxHeaders bounds the headers of a message.
	MaxHeaders = 256
)

// Header is one of a message's named values.
type Header struct{ Name, Value string }

// Grouping is a message's part in a group, which is the messages of one key that go to one consumer.
type Grouping uint8

// The parts.
const (
	// Keyed has its key for a group, if it has a key.
	Keyed Grouping = iota
	// Ungrouped took its key from a key_header, and may go to any consumer.
	Ungrouped
	// Grouped has a group for its key, so a key_header still says whom to charge. So has the next.
	Grouped
	// EndsGroup frees its group for another consumer.
	EndsGroup
)

// Message is something to publish.
type Message struct {
	// To is a queue, or a topic if Topic is set.
	To    destination.Name
	Topic bool
	Key   string
	// Grouping says what Key means to consumers that keep groups, as those of JMS do.
	Grouping Grouping
	Headers  []Header
	// Attachment carries what only one protocol understands, such as typed properties.
	Attachment []byte
	Body       []byte

	NonPersistent bool
	// Priority is from 0 to 9, and the highest goes first.
	Priority int

	// The rest says how to store the message. A Delivery does not have it.
	Delay   time.Duration
	TTL     time.Duration
	DedupID string
	// At, in milliseconds since 1970, is when Delay was meant to end. A cluster that knows the field goes
	// by it, so that time spent blocked does not make the message late.
	At int64
	// DeadLetter is where it goes when it expires or has no attempt left, if no policy says.
	DeadLetter destination.Name
	// For is where a message to destination.Jobs will be sent. It is for the node's checks, and is neither on the wire nor in the log.
	For []destination.Destination
	// Unrouted stores it where it is addressed, whatever routes there are. It needs the right to administer that.
	Unrouted bool
}

// Destination is where the message is published to.
func (m *Message) Destination() destination.Destination {
	return destination.Destination{Name: m.To, Topic: m.Topic}
}

// CheckTargets checks the name that the message is published to, or those that a job is for.
func (m *Message) CheckTargets() error {
	if len(m.For) == 0 {
		return m.To.Check()
	}
	for _, target := range m.For {
		if err := target.Name.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Bytes is the size of what the producer put in.
func (m *Message) Bytes() int {
	n := len(m.Body) + len(m.Key) + len(m.Attachment)
	for _, h := range m.Headers {
		n += len(h.Name) + len(h.Value)
	}
	return n
}

// Cost is what the message takes of its producer's window, and of a transaction's limit.
func (m *Message) Cost() int { return m.Bytes() + Overhead }

// Delivery is a stored message, with what has happened to it. Its slices must not be altered.
type Delivery struct {
	Message
	// ID stays the same through redelivery, retry queues and dead-lettering.
	ID        uint64
	Published time.Time
	// Expires is zero for a message with no TTL.
	Expires time.Time
	// Attempt is 1 plus the failed attempts so far.
	Attempt int
	// Redelivered says that an earlier consumer may have started it.
	Redelivered bool
	// Replays differs each time that an operator brings it back after an ack, and is 0 before.
	Replays int
	// ForwardedFrom is where it was published, if a route took it from there to the topic in To.
	ForwardedFrom destination.Destination
	// Origin, Reason and Failures are set in a retry or dead-letter queue: where it came
	// from, why, and after how many attempts.
	Origin   destination.Name
	Reason   string
	Failures int
}
