package planfile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// separators is in the order in which they are tried.
const separators = ",;\t|"

// The names of columns, in small letters and with nothing between the words.
var (
	planHeadings = []string{"plan", "plans", "planname", "planid", "tier"}
	keyHeadings  = []string{"key", "keys", "apikey", "user", "username"}
)

// layout says where a file has its keys and plans.
type layout struct {
	separator rune
	key, plan int
	// header has no cells if there is none. Then a row has two columns, and nothing comes before the rows.
	header record
}

// findLayout takes the separator with which the start of a file has a header or else, soonest, a plan that exists.
// If none has, it takes one that splits a line, so that the error is about the plan.
func findLayout(start []byte, plans map[string]bool) (layout, error) {
	found, firstPlan, firstSplit := layout{separator: ',', plan: 1}, 0, 0
	for _, separator := range separators {
		for r, err := range records(bytes.NewReader(start), separator) {
			if err != nil || firstPlan > 0 && r.line >= firstPlan {
				break
			}
			switch second := r.cell(1); {
			case plans[trim(second.text)] && !second.isAmong(planHeadings):
				found.separator, firstPlan = separator, r.line
			case len(r.cells) > 1 && r.column(planHeadings) >= 0:
				return headed(r, separator, plans)
			case r.separated && firstPlan == 0 && (firstSplit == 0 || r.line < firstSplit):
				found.separator, firstSplit = separator, r.line
			}
		}
	}
	return found, nil
}

func headed(header record, separator rune, plans map[string]bool) (layout, error) {
	plan := header.column(planHeadings)
	l := layout{separator, header.column(keyHeadings), plan, header}
	switch named := header.cells[plan].text; {
	case header.count(planHeadings) > 1 || header.count(keyHeadings) > 1:
		return l, fmt.Errorf("line %d: several columns could be the key or the plan; name those two key and plan, and remove or rename the others", header.line)
	case l.key >= 0:
	case plans[named]:
		return l, fmt.Errorf("line %d could be a header, or put a key on plan %q; begin the file with the line %s", header.line, named, Header)
	case len(header.cells) == 2:
		l.key = 1 - plan
	default:
		return l, fmt.Errorf("line %d: the header has %d columns, and none is named key; give that name to the one with the keys", header.line, len(header.cells))
	}
	return l, nil
}

// column is the first with one of the headings, or -1.
func (r record) column(headings []string) int {
	return slices.IndexFunc(r.cells, func(c cell) bool { return c.isAmong(headings) })
}

func (r record) count(headings []string) (n int) {
	for _, c := range r.cells {
		if c.isAmong(headings) {
			n++
		}
	}
	return n
}

func (c cell) isAmong(headings []string) bool {
	words := strings.FieldsFunc(strings.ToLower(c.text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return slices.Contains(headings, strings.Join(words, ""))
}

// skips reports whether a record is the header, also a repeated one, or a title above it.
func (l layout) skips(r record) bool {
	return r.line < l.header.line && len(r.cells) == 1 || slices.Equal(r.cells, l.header.cells)
}
