package activemq

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

const everything = ">"

// entryMap is one of ActiveMQ's maps from patterns to settings. A destination gets the closest entry whole, and
// only from those of its own kind. Sluice merges entries by setting, and lays topics over queues.
type entryMap struct {
	entries  []*element
	fallback *element
}

func (m *entryMap) add(e *element, isDefault bool) {
	if isDefault && m.fallback == nil {
		m.fallback = e
	} else {
		m.entries = append(m.entries, e)
	}
}

func (m *entryMap) empty() bool { return len(m.entries) == 0 && m.fallback == nil }

// layer is an entryMap in Sluice's keys.
type layer struct{ queues, topics section }

type section map[string]entry

type entry struct {
	policy.Queue
	from *element
}

func (in *importer) layerOf(m entryMap, read func(*element, destination.Destination) policy.Queue) layer {
	l := layer{section{}, section{}}
	put := func(e *element, d destination.Destination) bool {
		s := l.queues
		if d.Topic {
			s = l.topics
		}
		_, taken := s[string(d.Name)]
		if !taken {
			s[string(d.Name)] = entry{read(e, d), e}
		}
		return !taken
	}
	for _, e := range m.entries {
		covered, _ := in.covered(e)
		for _, d := range covered {
			if !put(e, d) {
				e.note(fmt.Sprintf("an earlier entry has %q", d))
			}
		}
	}
	if m.fallback != nil {
		forQueues := put(m.fallback, destination.Destination{Name: everything})
		if forTopics := put(m.fallback, destination.Destination{Name: everything, Topic: true}); !forQueues && !forTopics {
			m.fallback.omit(`the entries for ">" already cover every queue and topic`)
		}
	}
	return l
}

// addTo spells out a default wherever a setting would show through that ActiveMQ does not apply.
func (l layer) addTo(d *policy.Document, everywhere policy.Queue) (*policy.Document, error) {
	// This also bounds the patterns, each of which is compared with every name.
	if err := (&policy.Document{Queues: l.queues.settings(), Topics: l.topics.settings()}).Check(); err != nil {
		return nil, err
	}
	standard := everywhere
	fill(&standard, activeMQDefaults())
	queues, topics := l.queues.separated(standard), l.topics.separated(standard)

	keepOff(topics, queues, standard)

	// Each layer says this again, and the first may have put something else in its place.
	forAll := queues[everything]
	fill(&forAll, d.Queues[everything])
	fill(&forAll, everywhere)
	queues[everything] = forAll
	return d.With(policy.Change{Set: policy.Document{Queues: queues, Topics: topics}})
}

// keepOff undoes for topics what they would get from the entries for queues.
func keepOff(topics, queues map[string]policy.Queue, standard policy.Queue) {
	theirOwn := slices.Collect(maps.Keys(topics))
	for name, q := range queues {
		// Retries cannot be unset again, and any setting has a poison ack retried. So theirs are undone only where they must be.
		if q.MaxAttempts == nil || slices.ContainsFunc(theirOwn, func(own string) bool { return destination.Name(own).Overlaps(destination.Name(name)) }) {
			name = everything
		}
		forTopics := topics[name]
		undo(&forTopics, q, standard)
		topics[name] = forTopics
	}
}

func (s section) settings() map[string]policy.Queue {
	settings := map[string]policy.Queue{}
	for name, e := range s {
		settings[name] = e.Queue
	}
	return settings
}

// separated is settings, with no entry inheriting from a broader one.
func (s section) separated(standard policy.Queue) map[string]policy.Queue {
	settings := s.settings()
	patterns := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(name string) bool { return !destination.Name(name).IsPattern() })
	for name, own := range s {
		var crossed string
		for _, pattern := range patterns {
			switch theirs, ours := destination.Name(pattern), destination.Name(name); {
			case theirs.Matches(ours):
				undo(&own.Queue, s[pattern].Queue, standard)
			case pattern < name && theirs.Overlaps(ours) && !ours.Matches(theirs) && !alike(s[pattern].Queue, s[name].Queue):
				crossed = cmp.Or(crossed, pattern)
			}
		}
		if settings[name] = own.Queue; crossed != "" {
			own.from.note(fmt.Sprintf("a name that matches both %q and %q gets the settings of both; give such names an entry", name, crossed))
		}
	}
	return settings
}

func alike(a, b policy.Queue) bool { return reflect.DeepEqual(a, b) }

// activeMQDefaults has a value for each key that a layer sets.
func activeMQDefaults() policy.Queue {
	ours := queue.DefaultPolicy()
	never := new(policy.Duration)
	return policy.Queue{
		MemoryLimit: new(limits.Size(0)), Cursor: new("disk"), ProducerFlowControl: new(true), WhenFull: new("block"), FullTimeout: never,
		Prefetch: new(int64(1000)), Priorities: new(false), SelectorAware: new(false),
		DeadLetter: new(""), OnExpiry: new("dead_letter"), KeepAcked: never, DeleteAfterIdle: never,
		MaxAttempts: new(int64(ours.MaxAttempts)), Backoff: new(policy.Duration(ours.Backoff)), MaxBackoff: new(policy.Duration(ours.MaxBackoff)),
	}
}

// fill gives q the settings of from that it lacks.
func fill(q *policy.Queue, from policy.Queue) {
	for _, key := range policy.QueueKeys() {
		fillKey(q, key, &from)
	}
}

// undo gives q the standard value of each setting that it would otherwise inherit.
func undo(q *policy.Queue, inherited, standard policy.Queue) {
	for _, key := range policy.QueueKeys() {
		if theirs, given := key.Get(&inherited); given {
			if usual, _ := key.Get(&standard); theirs != usual {
				fillKey(q, key, &standard)
			}
		}
	}
}

func fillKey(q *policy.Queue, key policy.Key[policy.Queue], from *policy.Queue) {
	if _, has := key.Get(q); has {
		return
	}
	if text, given := key.Get(from); given {
		_ = key.Set(q, text) // it reads whatever Get writes
	}
}
