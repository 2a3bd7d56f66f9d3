package destination

import (
	"iter"
	"strings"
)

// Trie maps patterns to values, and finds those that match a name without trying the rest.
// The zero value is empty. Any number of goroutines may read one that none is changing.
//
// A run of words at which no two patterns part is one node, so there are at most two nodes to a
// pattern however many words it has.
type Trie[V any] struct{ root trieNode[V] }

type trieNode[V any] struct {
	// words leads here from the parent. Each word ends in a dot.
	words string
	// children is keyed by their first words.
	children map[string]*trieNode[V]
	// value is nil unless a pattern ends here.
	value *V
}

// Get returns the value of exactly this pattern.
func (t *Trie[V]) Get(pattern Name) (value V, ok bool) {
	if _, n := t.find(pattern); n != nil && n.value != nil {
		return *n.value, true
	}
	return value, false
}

// Put sets the value of a pattern.
func (t *Trie[V]) Put(pattern Name, value V) {
	n := &t.root
	for rest := string(pattern) + "."; rest != ""; rest = rest[len(n.words):] {
		child := n.children[firstWord(rest)]
		if child == nil {
			child = &trieNode[V]{words: rest}
			n.adopt(child)
		}
		child.splitAt(sharedWords(child.words, rest))
		n = child
	}
	n.value = &value
}

// Delete removes a pattern, and the nodes that only it needed.
func (t *Trie[V]) Delete(pattern Name) {
	parent, n := t.find(pattern)
	if n == nil {
		return
	}
	if n.value = nil; len(n.children) > 0 {
		n.absorbOnlyChild()
		return
	}
	delete(parent.children, firstWord(n.words))
	if parent != &t.root {
		parent.absorbOnlyChild()
	}
}

// Matching yields the value of each pattern that [Name.Matches] name, once, in no particular order.
func (t *Trie[V]) Matching(name Name) iter.Seq[V] {
	return func(yield func(V) bool) { t.root.match(string(name), yield) }
}

func (t *Trie[V]) find(pattern Name) (parent, n *trieNode[V]) {
	n = &t.root
	for rest := string(pattern) + "."; rest != ""; rest = rest[len(n.words):] {
		if parent, n = n, n.children[firstWord(rest)]; n == nil || !strings.HasPrefix(rest, n.words) {
			return nil, nil
		}
	}
	return parent, n
}

func (n *trieNode[V]) adopt(child *trieNode[V]) {
	if n.children == nil {
		n.children = map[string]*trieNode[V]{}
	}
	n.children[firstWord(child.words)] = child
}

// splitAt leaves n the first bytes of its words, and moves all else to a new child.
func (n *trieNode[V]) splitAt(bytes int) {
	if bytes < len(n.words) {
		lower := &trieNode[V]{words: n.words[bytes:], children: n.children, value: n.value}
		*n = trieNode[V]{words: n.words[:bytes]}
		n.adopt(lower)
	}
}

// absorbOnlyChild undoes a split that no pattern needs any more.
func (n *trieNode[V]) absorbOnlyChild() {
	if n.value != nil || len(n.children) != 1 {
		return
	}
	for _, child := range n.children {
		*n = trieNode[V]{words: n.words + child.words, children: child.children, value: child.value}
	}
}

// match yields what matches the rest of a name, among the patterns that go on from n.
// Like follow and all, it reports whether yield wants more.
func (n *trieNode[V]) match(rest string, yield func(V) bool) bool {
	word := firstWord(rest)
	return (word == "*" || word == ">" || n.children[word].follow(rest, yield)) &&
		n.children["*"].follow(rest, yield) && n.children[">"].follow(rest, yield)
}

// follow is match from just above n, which may be nil.
func (n *trieNode[V]) follow(rest string, yield func(V) bool) bool {
	if n == nil {
		return true
	}
	more := true
	for words := n.words; words != ""; {
		if !more {
			return true
		}
		var want, word string
		if want, words, _ = strings.Cut(words, "."); want == ">" {
			return n.all(yield)
		}
		if word, rest, more = strings.Cut(rest, "."); want != word && (want != "*" || word == ">") {
			return true
		}
	}
	if more {
		return n.match(rest, yield)
	}
	return n.value == nil || yield(*n.value)
}

func (n *trieNode[V]) all(yield func(V) bool) bool {
	for _, child := range n.children {
		if !child.all(yield) {
			return false
		}
	}
	return n.value == nil || yield(*n.value)
}

func firstWord(words string) string {
	first, _, _ := strings.Cut(words, ".")
	return first
}

// sharedWords is the length in bytes of the whole words with which both a and b begin.
func sharedWords(a, b string) (bytes int) {
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '.' {
			bytes = i + 1
		}
	}
	return bytes
}
