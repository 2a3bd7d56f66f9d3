package destination

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// anyName draws from few words, so that names keep meeting. It misplaces wildcards too.
var anyName = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "*", "ab", ">", "b", "", "a*"}), 1, 4),
	func(words []string) Name { return Name(strings.Join(words, ".")) })

func (n *trieNode[V]) descendants() (count int) {
	for _, child := range n.children {
		count += 1 + child.descendants()
	}
	return count
}

func TestATrieFindsWhatTryingEveryPatternFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var trie Trie[Name]
		var held []Name // in order
		remove := func(pattern Name) {
			trie.Delete(pattern)
			held = slices.DeleteFunc(held, func(other Name) bool { return other == pattern })
		}
		for range 100 {
			pattern := anyName.Draw(t, "pattern")
			at, known := slices.BinarySearch(held, pattern)
			if value, ok := trie.Get(pattern); ok != known || ok && value != pattern {
				t.Fatalf("Get(%q) is %q, %t among %q", pattern, value, ok, held)
			}
			switch choice := rapid.IntRange(0, 3).Draw(t, "choice"); {
			case choice == 2:
				remove(pattern)
			case choice == 3 && at < len(held):
				remove(held[at])
			default:
				if trie.Put(pattern, pattern); !known {
					held = slices.Insert(held, at, pattern)
				}
			}

			name := anyName.Draw(t, "name")
			want := slices.DeleteFunc(slices.Clone(held), func(pattern Name) bool { return !pattern.Matches(name) })
			if got := slices.Sorted(trie.Matching(name)); !slices.Equal(got, want) {
				t.Fatalf("%q is matched by %q, and the trie says %q", name, want, got)
			}
			for range trie.Matching(name) {
				break // the runtime panics if the trie goes on
			}
			if nodes := trie.root.descendants(); nodes > max(2*len(held)-1, 0) {
				t.Fatalf("%d nodes hold %q", nodes, held)
			}
		}
	})
}
