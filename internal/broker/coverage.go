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
	// templates lists those of its keys that stand for many queues.
	templates []policy.Target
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
		cv.findDeadLetters(state.Policy())
	}
	fed := func(target destination.Name) bool {
		return slices.ContainsFunc(cv.deadLetters[target], pattern.Overlaps)
	}
	return !fed(name) && !slices.ContainsFunc(cv.templates, func(t policy.Target) bool { return t.Yields(name) && fed(destination.Name(t)) })
}

func (cv *coverage) findDeadLetters(doc *policy.Document) {
	cv.deadLetters, cv.templates = map[destination.Name][]destination.Name{}, nil
	for entry, settings := range doc.QueueEntries() {
		if settings.DeadLetter == nil {
			continue
		}
		name := destination.Name(*settings.DeadLetter)
		if target := policy.Target(name); target.IsTemplate() && cv.deadLetters[name] == nil {
			cv.templates = append(cv.templates, target)
		}
		cv.deadLetters[name] = append(cv.deadLetters[name], destination.Name(entry.Name))
	}
}

// usePolicy returns the queues that wildcards may now read otherwise than before.
func (cv *coverage) usePolicy(state fsm.View) (changed []destination.Name) {
	old := cv.deadLetters
	if old == nil {
		return nil
	}
	cv.findDeadLetters(state.Policy())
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
	return append(changed, yieldedBy(state, changed)...)
}

// yieldedBy lists the queues that the templates among some targets stand for.
func yieldedBy(state fsm.View, targets []destination.Name) (names []destination.Name) {
	templates := slices.DeleteFunc(slices.Clone(targets), func(t destination.Name) bool { return !policy.Target(t).IsTemplate() })
	if len(templates) == 0 {
		return nil
	}
	for q := range state.Queues() {
		if slices.ContainsFunc(templates, func(t destination.Name) bool { return policy.Target(t).Yields(q.Name) }) {
			names = append(names, q.Name)
		}
	}
	return names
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

// queuesOf lists the names among patterns and the stand-ins for virtual topics, then the other queues that they read. It looks only at
// those that begin as some pattern does.
func (cv *coverage) queuesOf(state fsm.View, patterns []destination.Name) (names []destination.Name) {
	var wildcards destination.Trie[destination.Name]
	var prefixes []string
	for _, pattern := range patterns {
		if pattern.IsPattern() {
			wildcards.Put(pattern, pattern)
			prefixes = append(prefixes, pattern.Prefix())
			names = append(names, slices.DeleteFunc(state.StandIns(pattern), func(n destination.Name) bool { return slices.Contains(names, n) })...)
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
