package jmsmodel

import (
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// DeadLetterQueue is where messages go if no policy names another place.
const DeadLetterQueue = destination.SharedDeadLetter

// BadDestination is a kind of refusal for which JMS has an exception of its own.
const BadDestination refusal.Code = "bad_request: destination"

// maxComposite bounds the members of a composite destination.
const maxComposite = 256

// Kind is the kind of a destination, in OpenWire's order.
type Kind uint8

// The kinds.
const (
	Queue Kind = iota
	Topic
	TempQueue
	TempTopic
)

var schemes = [...]string{Queue: "queue://", Topic: "topic://", TempQueue: "temp-queue://", TempTopic: "temp-topic://"}

// Destination is a queue or a topic as a client names it. A name with commas is a
// composite, whose members are of the same kind unless they start with a scheme.
// The zero Destination is none.
type Destination struct {
	Kind Kind
	Name string
}

// ParseDestination reads what String writes. A name with no scheme is of the kind usual.
func ParseDestination(s string, usual Kind) Destination {
	for kind, scheme := range schemes {
		if name, ok := strings.CutPrefix(s, scheme); ok {
			return Destination{Kind(kind), name}
		}
	}
	return Destination{usual, s}
}

func (d Destination) String() string {
	if d.Name == "" {
		return ""
	}
	return schemes[d.Kind] + d.Name
}

// IsTopic reports whether each consumer gets its own copy.
func (d Destination) IsTopic() bool { return d.Kind == Topic || d.Kind == TempTopic }

// IsTemporary reports whether it ends with the connection that made it.
func (d Destination) IsTemporary() bool { return d.Kind == TempQueue || d.Kind == TempTopic }

// Members lists the different parts of a composite, or else d alone.
func (d Destination) Members() ([]Destination, *refusal.Error) {
	if n := strings.Count(d.Name, ",") + 1; n > maxComposite {
		return nil, refusal.New(refusal.TooLarge, "a composite destination has %d members; use at most %d", n, maxComposite)
	}
	var members []Destination
	for name := range strings.SplitSeq(d.Name, ",") {
		name = strings.TrimSpace(name)
		member := ParseDestination(name, d.Kind)
		if name == "" || slices.Contains(members, member) {
			continue
		}
		if err := member.BrokerName().CheckPattern(); err != nil {
			return nil, refusal.New(BadDestination, "%v", err)
		}
		members = append(members, member)
	}
	if members == nil {
		return nil, refusal.New(BadDestination, "the destination has no name; use dotted words, such as orders.eu")
	}
	return members, nil
}

// BrokerName is the name of its queue or topic, in which a space is %20 and an @ is %40.
func (d Destination) BrokerName() destination.Name {
	if d.IsTemporary() {
		return destination.Temporary(string(destination.Escape(d.Name)))
	}
	return destination.Escape(d.Name)
}

// DestinationOf is the inverse of BrokerName.
func DestinationOf(full destination.Name, topic bool) Destination {
	escaped, temporary := full.CutTemporary()
	name := destination.Name(escaped).Unescape()
	switch {
	case temporary && topic:
		return Destination{TempTopic, name}
	case temporary:
		return Destination{TempQueue, name}
	case topic:
		return Destination{Topic, name}
	}
	return Destination{Queue, name}
}
