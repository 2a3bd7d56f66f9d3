//go:build faults

package damage

import (
	"math/rand/v2"
	"testing"
)

func matrix() (cells []cell) {
	for _, k := range kinds {
		for _, s := range situations {
			for _, h := range k.harms() {
				cells = append(cells, cell{k, s, h})
			}
		}
	}
	return cells
}

// sample takes one cell of each kind, and deals the situations and the harms out among them.
func sample(seed uint64) (cells []cell) {
	random := rand.New(rand.NewPCG(seed, 0))
	harmOrder, dealt := random.Perm(len(harms)), 0
	for turn, i := range random.Perm(len(kinds)) {
		c := cell{kinds[i], situations[turn%len(situations)], remove}
		if c.kind.inUse != nil {
			c.harm = harms[harmOrder[dealt%len(harms)]]
			dealt++
		}
		cells = append(cells, c)
	}
	return cells
}

func TestEverySampleCoversEachKindSituationAndHarm(t *testing.T) {
	for seed := range uint64(100) {
		seen := map[string]bool{}
		for _, c := range sample(seed) {
			seen[c.kind.name], seen[c.String()], seen[string(c.harm)] = true, true, true
		}
		if want := len(kinds) + len(situations) + len(harms); len(seen) != want {
			t.Fatalf("seed %d covers %d of %d: %v", seed, len(seen), want, seen)
		}
	}
}
