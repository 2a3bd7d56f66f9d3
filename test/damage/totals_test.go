//go:build faults

package damage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// totals counts the outcomes by kind of file.
type totals struct {
	mu       sync.Mutex
	outcomes []outcome
}

type outcome struct {
	kind, harmless string
	failed         bool
}

func (t *totals) add(c cell, harmless string, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outcomes = append(t.outcomes, outcome{c.kind.name, harmless, failed})
}

func (t *totals) String() string {
	var table strings.Builder
	row := func(name string, outcomes []outcome) (reasons map[string]int) {
		reported, harmless, failed, reasons := 0, 0, 0, map[string]int{}
		for _, o := range outcomes {
			switch {
			case o.failed:
				failed++
			case o.harmless == "":
				reported++
			default:
				harmless++
				reasons[o.harmless]++
			}
		}
		fmt.Fprintf(&table, "\n%-26s %5d %8d %8d %6d", name, len(outcomes), reported, harmless, failed)
		return reasons
	}
	fmt.Fprintf(&table, "\n%-26s %5s %8s %8s %6s", "kind", "cases", "reported", "harmless", "failed")
	for _, k := range kinds {
		if of := slices.DeleteFunc(slices.Clone(t.outcomes), func(o outcome) bool { return o.kind != k.name }); len(of) > 0 {
			reasons := row(k.name, of)
			for _, reason := range slices.Sorted(maps.Keys(reasons)) {
				fmt.Fprintf(&table, "  %d: %s", reasons[reason], reason)
			}
		}
	}
	row("all", t.outcomes)
	return table.String()
}
