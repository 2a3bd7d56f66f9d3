package destination

import (
	"iter"
	"strings"
)

// Name names a queue, a topic or a subscription. Where several may be read, it can also be a
// pattern, or a list of patterns.
type Name string

// Destination is where a message is published to. A queue and a topic may share a name.
type Destination struct {
	Name  Name
	Topic bool
}

const queueScheme, topicScheme = "queue://", "topic://"

// Parse undoes String. A name with no scheme is a queue's.
func Parse(text string) Destination {
	if name, topic := strings.CutPrefix(text, topicScheme); topic {
		return Destination{Name(name), true}
	}
	return Destination{Name: Name(strings.TrimPrefix(text, queueScheme))}
}

func (d Destination) String() string {
	if d.Topic {
		return topicScheme + string(d.Name)
	}
	return queueScheme + string(d.Name)
}

// Subscription names the queue behind a subscription to a list of topic patterns.
func Subscription(subscriber string, topics Name) Name { return Name(subscriber) + "@" + topics }

// IsSubscription reports whether Subscription made the name.
func (n Name) IsSubscription() bool { return strings.Contains(string(n), "@") }

// archivist cannot be a subscriber's name.
const archivist = "*kept"

// Archive names the queue that keeps a topic's recent messages. It goes by the topic's policy and rights, as a subscription does.
func Archive(topic Name) Name { return Subscription(archivist, topic) }

// IsArchive reports whether Archive made the name.
func (n Name) IsArchive() bool { return strings.HasPrefix(string(n), archivist+"@") }

// FanOutOf names all of a topic's subscriptions together, as the limit in a refusal.
func FanOutOf(topic Name) Name { return Subscription("", topic) }

// IsFanOut reports whether FanOutOf made the name.
func (n Name) IsFanOut() bool { return strings.HasPrefix(string(n), "@") }

// Base is a subscription's name without its topics. Any other name is its own base.
func (n Name) Base() Name {
	base, _, _ := strings.Cut(string(n), "@")
	return Name(base)
}

// Source is a subscription's list of topics. Any other name is its own source.
func (n Name) Source() Name { return n[strings.IndexByte(string(n), '@')+1:] }

// Members yields each name or pattern in a list.
func (n Name) Members() iter.Seq[Name] {
	return func(yield func(Name) bool) {
		for member := range strings.SplitSeq(string(n), ",") {
			if !yield(Name(member)) {
				return
			}
		}
	}
}

// MemberCount is how many Members yields.
func (n Name) MemberCount() int { return strings.Count(string(n), ",") + 1 }

// List joins names or patterns into a list.
func List(members ...Name) (list Name) {
	for i, member := range members {
		if i > 0 {
			list += ","
		}
		list += member
	}
	return list
}

// PolicyName is what a policy's patterns are matched against: the first member of its source.
func (n Name) PolicyName() string {
	first, _, _ := strings.Cut(string(n.Source()), ",")
	return first
}

const deadSuffix = ".dead"

// SharedDeadLetter is where JMS and STOMP clients expect the dead letters of every queue.
const SharedDeadLetter Name = "ActiveMQ.DLQ"

// DeadLetter is the dead-letter queue of a queue for which nothing names another.
func (n Name) DeadLetter() Name { return n.Base() + deadSuffix }

// IsDeadLetter reports whether the name is that of a dead-letter queue. A policy can name others.
func (n Name) IsDeadLetter() bool {
	return n == SharedDeadLetter || strings.HasSuffix(string(n), deadSuffix)
}

// temporaryPrefix lets a publish to a temporary that is gone be told from the first publish to a
// new queue.
const temporaryPrefix = "$temp."

// Temporary names a queue or a topic that lasts only as long as a session.
func Temporary(word string) Name { return Name(temporaryPrefix + word) }

// CutTemporary is the inverse of Temporary. It returns any other name whole.
func (n Name) CutTemporary() (word string, temporary bool) {
	return strings.CutPrefix(string(n), temporaryPrefix)
}

// IsTemporary reports whether Temporary made the name.
func (n Name) IsTemporary() bool { return strings.HasPrefix(string(n), temporaryPrefix) }

// virtualTopic returns the topic that feeds a plain queue, or "". As in ActiveMQ, the topic
// VirtualTopic.X feeds every queue named Consumer.NAME.VirtualTopic.X.
func (n Name) virtualTopic() Name {
	rest, isConsumer := strings.CutPrefix(string(n), "Consumer.")
	if _, topic, _ := strings.Cut(rest, "."); isConsumer && strings.HasPrefix(topic, "VirtualTopic.") {
		return Name(topic)
	}
	return ""
}

// FedFrom names the topics that feed a queue, if any do: a subscription's list, or the
// [Name.VirtualSource] of a virtual topic.
func (n Name) FedFrom() (source Name, fed bool) {
	if n.IsArchive() {
		return "", false
	}
	if n.IsSubscription() {
		return n.Source(), true
	}
	if topic := n.virtualTopic(); topic != "" {
		return n[len(n)-len(topic)-1:], true
	}
	return "", false
}

// VirtualSource stands for a topic as the source of plain queues. It begins with an empty word,
// so it is no subscription's list.
func (n Name) VirtualSource() Name { return "." + n }

// Feeds reports whether what is published to d goes to the queue. No wildcard covers a temporary topic.
func (d Destination) Feeds(queue Name) bool {
	switch {
	case !d.Topic:
		return d.Name == queue
	case !queue.IsSubscription():
		return queue.virtualTopic() == d.Name
	}
	for pattern := range queue.Source().Members() {
		if pattern == d.Name || !d.Name.IsTemporary() && pattern.Matches(d.Name) {
			return true
		}
	}
	return false
}
