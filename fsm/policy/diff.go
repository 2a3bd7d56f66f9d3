package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Difference is one setting that two documents disagree on.
type Difference struct {
	Place
	// Old is nil for a setting that was added, and New for one that was removed.
	Old *string `json:"old,omitempty"`
	New *string `json:"new,omitempty"`
}

// String is one line, marked +, - or ~.
func (d Difference) String() string {
	switch {
	case d.Old == nil:
		return fmt.Sprintf("+ %s: %s", d.Place, shown(d.New))
	case d.New == nil:
		return fmt.Sprintf("- %s: %s", d.Place, shown(d.Old))
	default:
		return fmt.Sprintf("~ %s: %s -> %s", d.Place, shown(d.Old), shown(d.New))
	}
}

// shown quotes a value that would be invisible, or would not stay on its line.
func shown(value *string) string {
	text := valueOr(value, "")
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Diff lists the settings that differ, grouped by entry.
func Diff(before, after *Document) []Difference {
	unlike := before.encoding().unlike(after.encoding())
	before, after = before.only(unlike), after.only(unlike)

	var all []Difference
	index := map[Place]int{}
	for i, s := range before.settings() {
		index[s.Place] = i
		all = append(all, Difference{Place: s.Place, Old: &s.text})
	}
	for _, s := range after.settings() {
		if i, ok := index[s.Place]; ok {
			all[i].New = &s.text
		} else {
			all = append(all, Difference{Place: s.Place, New: &s.text})
		}
	}
	all = slices.DeleteFunc(all, func(d Difference) bool { return d.Old != nil && d.New != nil && *d.Old == *d.New })
	slices.SortStableFunc(all, func(a, b Difference) int {
		return cmp.Or(
			cmp.Compare(slices.Index(sections, a.Section), slices.Index(sections, b.Section)),
			cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Override, b.Override),
			cmp.Compare(a.Plan, b.Plan),
		)
	})
	return all
}
