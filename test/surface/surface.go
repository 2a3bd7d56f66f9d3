package surface

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// Surface has the names under each heading, such as the flags under "command sluice publish".
type Surface map[string][]string

// Of is the surface of a sluice binary that was built from the directory source.
func Of(t *testing.T, binary, source string) Surface {
	t.Helper()
	s := Surface{}
	s.addCommands(t, binary)
	s.addServeVariables(t, binary)
	s.addSource(t, source)
	s.addNode(t, binary, source)
	return s
}

func (s Surface) add(heading string, names ...string) { s[heading] = append(s[heading], names...) }

// String has a line for each heading, which Parse reads back.
func (s Surface) String() string {
	var text strings.Builder
	for _, heading := range slices.Sorted(maps.Keys(s)) {
		names := slices.Compact(slices.Sorted(slices.Values(s[heading])))
		text.WriteString(strings.Join(append([]string{heading + ":"}, names...), " ") + "\n")
	}
	return text.String()
}

// Parse reads what String wrote.
func Parse(text string) Surface {
	s := Surface{}
	for line := range strings.Lines(text) {
		heading, names, _ := strings.Cut(line, ":")
		s.add(heading, strings.Fields(names)...)
	}
	return s
}

// Lacks is the part of promised that s does not have.
func (s Surface) Lacks(promised Surface) Surface {
	lacking := Surface{}
	for heading, names := range promised {
		had, ok := s[heading]
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(had, name) })
		if !ok || len(names) > 0 {
			lacking[heading] = names
		}
	}
	return lacking
}
