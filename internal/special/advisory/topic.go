package advisory

import (
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Prefix starts the name of every advisory topic.
const Prefix = "ActiveMQ.Advisory."

// family is the advisory topics that have the same word after the prefix.
type family struct {
	word string
	// perDestination says that there is a topic for each destination, as in Consumer.Queue.orders.
	perDestination bool
	// rights has those of which a subscriber needs one, over the destination.
	rights []access.Right
	// incidents is what it is made from. With none, it is made from the cluster's parties.
	incidents fsm.IncidentKind
}

var (
	toView = []access.Right{access.View}
	toRead = []access.Right{access.Read}
	toUse  = []access.Right{access.View, access.Publish, access.Read}

	connections = &family{"Connection", false, toView, 0}
	consumers   = &family{"Consumer", true, toView, 0}
	producers   = &family{"Producer", true, toView, 0}
	expired     = &family{"Expired", true, toRead, fsm.Expired}
	dead        = &family{"MessageDLQd", true, toRead, fsm.DeadLettered}
	unheard     = &family{"NoConsumer", true, toRead, fsm.Unheard}
	// existence has a family for each jmsmodel.Kind.
	existence = [...]*family{
		jmsmodel.Queue:     {"Queue", false, toUse, fsm.QueueMade | fsm.QueueGone},
		jmsmodel.Topic:     {"Topic", false, toUse, fsm.QueueMade | fsm.TopicUsed},
		jmsmodel.TempQueue: {"TempQueue", false, toUse, fsm.QueueMade},
		jmsmodel.TempTopic: {"TempTopic", false, toUse, fsm.QueueMade},
	}

	families = append([]*family{connections, consumers, producers, expired, dead, unheard}, existence[:]...)
)

// ofMessages reports whether the family tells of messages, and not of what exists.
func (f *family) ofMessages() bool { return f == expired || f == dead || f == unheard }

// topic names the family's topic for a destination.
func (f *family) topic(d jmsmodel.Destination) jmsmodel.Destination {
	name := Prefix + f.word
	if f.perDestination {
		kind := d.Kind
		if f != dead && d.IsTemporary() {
			kind -= jmsmodel.TempQueue
		}
		name += "." + existence[kind].word + "." + strings.ReplaceAll(d.Name, ",", "&sbquo;")
	}
	return jmsmodel.Destination{Kind: jmsmodel.Topic, Name: name}
}

// within reports whether a pattern covers any of the family's topics. No consumer is told with the message's body, and is
// off in ActiveMQ until it is asked for, so it has to be named.
func (f *family) within(pattern destination.Name) bool {
	stem := destination.Name(Prefix + f.word)
	switch {
	case !f.perDestination:
		return jmsmodel.Covers(pattern, stem)
	case f == unheard && !strings.HasPrefix(string(pattern), string(stem)):
		return false
	}
	return slices.ContainsFunc(existence[:], func(kind *family) bool {
		return pattern.Overlaps(stem + "." + destination.Name(kind.word) + ".>")
	})
}

// check refuses a user who could see nothing of the family through the pattern.
func (f *family) check(may *auth.Permissions, pattern destination.Name) *refusal.Error {
	if f == connections {
		return may.Need(access.View, access.Everything) // as for `sluice connection list`
	}
	const wordsBeforeName = 4
	words := strings.SplitN(string(pattern), ".", wordsBeforeName+1)
	if !f.perDestination || pattern.IsPattern() || len(words) <= wordsBeforeName {
		return may.NeedAny(f.rights...)
	}
	name := words[wordsBeforeName]
	if may.Allows(f.rights[0], destination.Temporary(name)) && strings.HasPrefix(name, "ID:") {
		return nil
	}
	return may.Need(f.rights[0], destination.Name(strings.ReplaceAll(name, "&sbquo;", ",")))
}

// familiesOf lists those that a pattern covers and the user may see. It refuses a pattern with none.
func familiesOf(pattern destination.Name, may *auth.Permissions) (found []*family, refused *refusal.Error) {
	refused = refusal.New(jmsmodel.BadDestination, "there is no advisory topic %.120q; after %s use Connection, Queue, Topic, TempQueue or TempTopic, "+
		"or Consumer, Producer, Expired, MessageDLQd or NoConsumer with .Queue.NAME or .Topic.NAME; for the rest, see /metrics and `sluice explain`", pattern, Prefix)
	for _, f := range families {
		if !f.within(pattern) {
			continue
		}
		if refused = f.check(may, pattern); refused == nil {
			found = append(found, f)
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return nil, refused
}
