package policy

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
)

// patternIndex finds the entries of one section with wildcards that cover a name. It never changes once it is made.
type patternIndex struct {
	// ranked has the most specific last, and ranks has each one's position in it.
	ranked []string
	ranks  destination.Trie[int]
}

func isPattern(name string) bool { return destination.Name(name).IsPattern() }

// patternIndexes has one for each of patternSections.
type patternIndexes struct{ queues, topics *patternIndex }

func (d *Document) patternIndexes() patternIndexes {
	if d.patterns.queues != nil {
		return d.patterns
	}
	return patternIndexes{indexPatterns(maps.Keys(d.Queues)), indexPatterns(maps.Keys(d.Topics))}
}

func (xs patternIndexes) after(edited selection, next *Document) patternIndexes {
	return patternIndexes{xs.queues.after(QueuesSection, edited, next), xs.topics.after(TopicsSection, edited, next)}
}

func (xs patternIndexes) len() int { return len(xs.queues.ranked) + len(xs.topics.ranked) }

// indexPatterns takes those of the names that have wildcards.
func indexPatterns(names iter.Seq[string]) *patternIndex {
	var all []specificity
	for name := range names {
		if isPattern(name) {
			all = append(all, specificityOf(name))
		}
	}
	slices.SortFunc(all, specificity.compare)
	index := new(patternIndex)
	for rank, s := range all {
		index.ranked = append(index.ranked, s.pattern)
		index.ranks.Put(destination.Name(s.pattern), rank)
	}
	return index
}

// covering yields the patterns that cover a name, the most specific last.
func (x *patternIndex) covering(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		ranks := make([]int, 0, 8)
		for rank := range x.ranks.Matching(destination.Name(name)) {
			ranks = append(ranks, rank)
		}
		slices.Sort(ranks)
		for _, rank := range ranks {
			if !yield(x.ranked[rank]) {
				return
			}
		}
	}
}

// after is the index of next, which differs from the document of x only in the edited entries.
func (x *patternIndex) after(section string, edited selection, next *Document) *patternIndex {
	var cameOrWent []string
	for _, place := range edited {
		if place.Section == section && isPattern(place.Name) {
			if _, was := x.ranks.Get(destination.Name(place.Name)); was != next.has(place) {
				cameOrWent = append(cameOrWent, place.Name)
			}
		}
	}
	if len(cameOrWent) == 0 {
		return x
	}
	return indexPatterns(slices.Values(slices.DeleteFunc(append(cameOrWent, x.ranked...), func(pattern string) bool {
		return !next.has(Place{Section: section, Name: pattern})
	})))
}

// specificity is what patterns are ranked by.
type specificity struct {
	pattern string
	// shape has a letter for each word: the wildcard itself, or w, which sorts after both.
	shape             string
	plainWords, tails int
}

func specificityOf(pattern string) specificity {
	var letters strings.Builder
	for word := range strings.SplitSeq(pattern, ".") {
		if !isPattern(word) {
			word = "w"
		}
		letters.WriteString(word)
	}
	shape := letters.String()
	return specificity{pattern, shape, strings.Count(shape, "w"), strings.Count(shape, ">")}
}

// compare puts a pattern after every other that covers it: by plain words, then by having no >,
// then by length, then by whose plain words come first.
func (a specificity) compare(b specificity) int {
	return cmp.Or(
		cmp.Compare(a.plainWords, b.plainWords),
		cmp.Compare(b.tails, a.tails),
		cmp.Compare(len(a.shape), len(b.shape)),
		cmp.Compare(a.shape, b.shape),
		cmp.Compare(a.pattern, b.pattern),
	)
}
