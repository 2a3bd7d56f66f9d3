package broker

import (
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// staleNames is how far the names may grow beyond twice their number when they were listed.
const staleNames = 1024

// coverage says which queues a consumer's patterns read. What it derives from the state for that
// is made when a wildcard first needs it.
type coverage struct {
	// names has every plain queue, and some that have been deleted since listed of them were found.
	names  *btree.BTreeG[destination.Name]
	listed int
	// deadLetters has each queue that the policy sends dead letters to, with the entries that do so.
	deadLetters map[destination.Name][]destination.Name
}

// reads is Name.Reads for a wildcard that must also pass over the policy's dead-letter queues. It
// asks for one if it says so, or if it covers none of the queues whose dead letters go there.
func (cv *coverage) reads(state fsm.View, pattern, name destination.Name) bool {
	if !pattern.Reads(name) {
		return false
	}
	if pattern == name || pattern.AsksForDeadLetters() {
		return true
	}
	if cv.deadLetters == nil {
		cv.deadLetters = deadLettersOf(state.Policy())
	}
	return !slices.ContainsFunc(cv.deadLetters[name], pattern.Overlaps)
}

func deadLettersOf(doc *policy.Document) map[destination.Name][]destination.Name {
	origins := map[destination.Name][]destination.Name{}
	for entry, settings := range doc.Queues {
		if settings.DeadLetter != nil {
			name := destination.Name(*settings.DeadLetter)
			origins[name] = append(origins[name], destination.Name(entry))
		}
	}
	return origins
}

// usePolicy returns the queues that wildcards may now read otherwise than before.
func (cv *coverage) usePolicy(doc *policy.Document) (changed []destination.Name) {
	old := cv.deadLetters
	if old == nil {
		return nil
	}
	cv.deadLetters = deadLettersOf(doc)
	for name, origins := range cv.deadLetters {
		slices.Sort(origins)
		slices.Sort(old[name])
		if !slices.Equal(origins, old[name]) {
			changed = append(changed, name)
		}
		delete(old, name)
	}
	for name := range old {
		changed = append(changed, name)
	}
	return changed
}

func (cv *coverage) addQueues(created []destination.Name) {
	if cv.names == nil {
		return
	}
	for _, name := range created {
		cv.names.ReplaceOrInsert(name)
	}
	if cv.names.Len() > 2*cv.listed+staleNames {
		cv.names = nil
	}
}

func (cv *coverage) list(state fsm.View) {
	cv.names = btree.NewOrderedG[destination.Name](32)
	for q := range state.Queues() {
		if q.Kind == queue.Plain {
			cv.names.ReplaceOrInsert(q.Name)
		}
	}
	cv.listed = cv.names.Len()
}

// queuesOf lists the names among patterns, then the other queues that they read. It looks only at
// those that begin as some pattern does.
func (cv *coverage) queuesOf(state fsm.View, patterns []destination.Name) (names []destination.Name) {
	var wildcards destination.Trie[destination.Name]
	var prefixes []string
	for _, pattern := range patterns {
		if pattern.IsPattern() {
			wildcards.Put(pattern, pattern)
			prefixes = append(prefixes, pattern.Prefix())
		} else {
			names = append(names, pattern)
		}
	}
	if len(prefixes) > 0 && cv.names == nil {
		cv.list(state)
	}
	named := len(names)
	slices.Sort(prefixes)
	for len(prefixes) > 0 {
		prefix := prefixes[0]
		prefixes = slices.DeleteFunc(prefixes, func(other string) bool { return strings.HasPrefix(other, prefix) })
		cv.names.AscendGreaterOrEqual(destination.Name(prefix), func(name destination.Name) bool {
			if !strings.HasPrefix(string(name), prefix) {
				return false
			}
			for pattern := range wildcards.Matching(name) {
				if _, exists := state.Queue(name); exists && cv.reads(state, pattern, name) && !slices.Contains(names[:named], name) {
					names = append(names, name)
					break
				}
			}
			return true
		})
	}
	return names
}
