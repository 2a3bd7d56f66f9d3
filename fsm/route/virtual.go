package route

import (
	"slices"

	"github.com/sluicemq/sluice/internal/destination"
)

// virtuals has, for each virtual target of a route, the queues that each topic would feed, in order.
//
// Those queues get their messages directly, and not by way of an audience. A queue has one feed, which its name
// decides, so that no change of policy can part it from messages that are on their way.
type virtuals map[destination.Virtual]map[destination.Name][]destination.Name

func (vs virtuals) add(queue destination.Name) {
	for v := range vs {
		vs.addTo(v, queue)
	}
}

func (vs virtuals) addTo(v destination.Virtual, queue destination.Name) (fits bool) {
	topic, fits := v.TopicOf(queue)
	if at, found := slices.BinarySearch(vs[v][topic], queue); fits && !found {
		vs[v][topic] = slices.Insert(vs[v][topic], at, queue)
	}
	return fits
}

func (vs virtuals) remove(queue destination.Name) {
	for v, byTopic := range vs {
		topic, _ := v.TopicOf(queue)
		if at, found := slices.BinarySearch(byTopic[topic], queue); found {
			if byTopic[topic] = slices.Delete(byTopic[topic], at, at+1); len(byTopic[topic]) == 0 {
				delete(byTopic, topic)
			}
		}
	}
}

// reindexVirtuals follows new rules, and lists the queues of the targets that came or went. It looks only at the
// queues that begin as a new target does.
func (t *Table) reindexVirtuals() (changed []destination.Name) {
	old := t.virtuals
	t.virtuals = virtuals{}
	for _, r := range t.rules.virtual {
		for _, v := range r.virtual {
			switch {
			case t.virtuals[v] != nil:
			case old[v] != nil:
				t.virtuals[v] = old[v]
				delete(old, v)
			default:
				t.virtuals[v] = map[destination.Name][]destination.Name{}
				for name := range t.beginningWith(v.Pattern().Prefix()) {
					if t.virtuals.addTo(v, name) {
						changed = append(changed, name)
					}
				}
			}
		}
	}
	for _, byTopic := range old {
		for _, queues := range byTopic {
			changed = append(changed, queues...)
		}
	}
	return changed
}

// MayFeed reports whether a queue is named as those of a route's virtual topic are.
func (t *Table) MayFeed(queue destination.Name) bool {
	for v := range t.virtuals {
		if _, fits := v.TopicOf(queue); fits {
			return true
		}
	}
	return false
}

// StandIns names the subscriptions through which a consumer of a pattern of queues gets the messages of virtual topics.
func (t *Table) StandIns(pattern destination.Name) (names []destination.Name) {
	add := func(v destination.Virtual, topics destination.Name) {
		if name, ok := v.Subscription(pattern, topics); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	add(destination.DefaultVirtual, destination.DefaultVirtualTopics)
	for _, r := range t.rules.virtual {
		for _, v := range r.virtual {
			add(v, r.from.Name)
		}
	}
	return names
}
