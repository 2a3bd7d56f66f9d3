package destination

import (
	"fmt"
	"strings"
)

// TopicWord stands for a topic's name in a Virtual.
const TopicWord = "{topic}"

// Virtual says which queues a virtual topic feeds: those that have its name between two patterns.
// It is written as Consumer.*.{topic}.
type Virtual struct{ before, after Name }

// DefaultVirtual is how the topics of DefaultVirtualTopics feed queues with no route.
var DefaultVirtual = Virtual{before: "Consumer.*"}

// DefaultVirtualTopics are virtual, as in ActiveMQ.
const DefaultVirtualTopics Name = "VirtualTopic.>"

// ParseVirtual reports false for a name that does not have TopicWord as a word.
func ParseVirtual(n Name) (Virtual, bool) {
	before, after, found := strings.Cut("."+string(n)+".", "."+TopicWord+".")
	return Virtual{Name(strings.TrimPrefix(before, ".")), Name(strings.TrimSuffix(after, "."))}, found
}

// Pattern covers all the queues that any topic could feed.
func (v Virtual) Pattern() Name { return Name(strings.TrimPrefix(string(v.before)+".>", ".")) }

// Check is as Name.Check.
func (v Virtual) Check() error {
	if strings.ContainsAny(string(v.before+v.after), "{}>") {
		return fmt.Errorf("a virtual topic's queues are named by words, * and one %s, as in Sub.*.%[1]s", TopicWord)
	}
	return Name(strings.Trim(string(v.before+".topic."+v.after), ".")).CheckPattern()
}

// TopicOf is the topic whose name a queue has, if it is one of these.
func (v Virtual) TopicOf(queue Name) (topic Name, ok bool) {
	if queue.IsSubscription() || queue.IsTemporary() {
		return "", false
	}
	words := strings.Split(string(queue), ".")
	first, end := v.before.words(), len(words)-v.after.words()
	if first >= end || !v.before.Matches(join(words[:first])) || !v.after.Matches(join(words[end:])) {
		return "", false
	}
	return join(words[first:end]), true
}

// Subscription names what stands in for the queues of a pattern such as Consumer.a.VirtualTopic.>, which
// cannot all exist beforehand: the subscription Consumer.a to those of the topics that the pattern covers.
func (v Virtual) Subscription(pattern, topics Name) (name Name, ok bool) {
	wanted, ok := v.TopicOf(pattern)
	subscriber := Name(strings.TrimSuffix(string(pattern), "."+string(wanted)))
	if !ok || v.after != "" || subscriber.IsPattern() || !wanted.IsPattern() || !wanted.Overlaps(topics) {
		return "", false
	}
	return Subscription(string(subscriber), wanted.intersect(topics)), true
}

// StoodInFor is the queue for which a name from Virtual.Subscription takes the messages of one topic.
func (n Name) StoodInFor(topic Name) Name { return n.Base() + "." + topic }

// AsQueue is the pattern of queues for which a name from Virtual.Subscription stands in. Any other name is its own.
func (n Name) AsQueue() Name {
	if n.IsSubscription() {
		return n.StoodInFor(n.Source())
	}
	return n
}

// intersect is the pattern for the names that two overlapping patterns share.
func (n Name) intersect(other Name) Name {
	ours, theirs := strings.Split(string(n), "."), strings.Split(string(other), ".")
	for i, word := range ours {
		switch {
		case word == ">":
			return join(append(ours[:i], theirs[i:]...))
		case theirs[i] == ">":
			return join(ours)
		case word == "*":
			ours[i] = theirs[i]
		}
	}
	return join(ours)
}

func (n Name) words() int {
	if n == "" {
		return 0
	}
	return strings.Count(string(n), ".") + 1
}

func join(words []string) Name { return Name(strings.Join(words, ".")) }
