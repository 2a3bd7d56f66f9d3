// Package batch is what a migration sends to a node: messages as ActiveMQ delivered them, where they are to
// go, and the next checkpoint. It owns their translation to the broker's messages, which a dry run tries too.
//
// A batch is MessagePack. We turned down JSON, in which the largest message would not fit a frame, and
// Java's strings need not be Unicode.
package batch

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
)

// Checkpoint is a cluster's answer to a migration that asks where it stands.
type Checkpoint struct {
	Version uint64 `json:"version"`
	State   string `json:"state"`
	// MaxMessage is the largest body that the node takes.
	MaxMessage int `json:"max_message"`
}

// Batch is stored whole or not at all.
type Batch struct {
	// Version and State are the next checkpoint's. With no Version, the batch only creates its Target.
	Version uint64
	State   string
	Target  Target
	Entries []Entry
}

// Stored answers a Batch.
type Stored struct {
	// Queue is the Target's name in the cluster.
	Queue string `json:"queue,omitempty"`
}

// Target is a queue, or a durable subscription to a topic. The zero Target is the scheduler, whose
// messages have yet to be routed.
type Target struct {
	Destination jmsmodel.Destination
	// ClientID, Durable and Selector describe a subscription.
	ClientID, Durable, Selector string
}

// Name is that of the queue or the subscription, or "" for the scheduler.
func (t Target) Name() (destination.Name, *refusal.Error) {
	if t == (Target{}) {
		return "", nil
	}
	members, err := t.Destination.Members()
	if err != nil {
		return "", refusal.New(refusal.BadRequest, "%s", err.Message)
	}
	if t.Selector != "" {
		if _, err := selector.Parse(t.Selector, selector.Strict); err != nil {
			return "", refusal.New(refusal.BadRequest, "the subscription's selector: %v", err)
		}
	}
	names := make([]destination.Name, len(members))
	for i, member := range members {
		names[i] = member.BrokerName()
	}
	switch name := destination.List(names...); {
	case t.Destination.IsTemporary() || t.Destination.IsTopic() != (t.Durable != "") || t.Durable == "" && len(names) > 1:
		return "", refusal.New(refusal.BadRequest, "%.80q holds no messages; name one queue, or a durable subscription to a topic", t.Destination)
	case t.Durable != "":
		return destination.Subscription(jmsmodel.DurableName(t.ClientID, t.Durable), name), nil
	default:
		return name, nil
	}
}

// Encode is the body of a request.
func (b *Batch) Encode() ([]byte, error) { return msgpack.Marshal(b) }

// Decode refuses a field that this build does not know, as it would be lost.
func Decode(data []byte) (*Batch, error) {
	b, decoder := new(Batch), msgpack.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields(true)
	if err := decoder.Decode(b); err != nil {
		return nil, refusal.New(refusal.BadRequest, "the batch cannot be read: %.200v; use the same version of sluice as the node", err)
	}
	return b, nil
}
