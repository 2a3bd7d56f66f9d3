package selector

import (
	"strings"
	"testing"
)

func order(name string) Value {
	return map[string]Value{
		"region": Text("eu"), "note": Text("it's 100%\ndone"), "count": Text("12"), "flag": Text("true"),
		"total": Int(25), "big": Int(1<<62 + 1), "weight": Float(2.5), "rush": Bool(true),
	}[name]
}

func truth(t *testing.T, source string, typing Typing) string {
	t.Helper()
	s, err := Parse(source, typing)
	if err != nil {
		t.Fatal(err)
	}
	switch v := s.condition(order); {
	case v.is(true):
		return "true"
	case v.is(false):
		return "false"
	}
	return "unknown"
}

func TestConditionsFollowThreeValuedLogic(t *testing.T) {
	for want, sources := range map[string][]string{
		"true": {
			"region = 'eu'", "region <> 'us' and total > 24", "rush", "rush = TRUE", "NOT rush = false",
			"total = 25.0", "weight * 2 = 5", "1 + 2 * 3 = 7", "10 - 3 - 2 = 5", "-total < -2e1", "total / 2 = 12.5",
			"total % 2 = 1", "total = 0x19", "total = 031", "total = 25L", "big > 4611686018427387904",
			"total BETWEEN 25 AND 30 AND rush", "total NOT BETWEEN 1 AND 2", "total NOT BETWEEN missing AND 2",
			"region IN ('us', 'eu')", "region NOT IN ('us')", "region LIKE 'e_'", "region NOT LIKE 'e.'",
			"note LIKE 'it''s%!%_done' ESCAPE '!'", "missing IS NULL", "region IS NOT NULL",
			"missing = 1 OR rush", "rush OR rush AND FALSE",
		},
		"false": {
			"region = 'EU'", "count = 12", "count > 1", "flag = TRUE", "total LIKE '25'", "region LIKE 'e'",
			"missing = 1 AND FALSE", "(rush OR rush) AND FALSE", "Region IS NOT NULL",
		},
		"unknown": {
			"missing", "missing = 1", "missing <> 1", "NOT missing = 1", "missing + 1 > 0", "missing NOT IN ('a')",
			"missing NOT LIKE 'a'", "missing = 1 OR FALSE", "missing = 1 AND rush", "total / 0 = 1", "total % 0 = 1",
			"total BETWEEN missing AND 30", "total BETWEEN 1 AND missing",
		},
	} {
		for _, source := range sources {
			if got := truth(t, source, Strict); got != want {
				t.Errorf("%s is %s, want %s", source, got, want)
			}
		}
	}
}

func TestLooseTypingReadsTextAsTheOtherSide(t *testing.T) {
	for _, source := range []string{"count = 12", "9 < count", "count BETWEEN 9 AND 12.5", "flag = TRUE", "region <> 1"} {
		if got := truth(t, source, Loose); got != "true" {
			t.Errorf("%s is %s, want true", source, got)
		}
	}
}

func TestRefusalsSayWhatIsWrongAndWhere(t *testing.T) {
	for source, want := range map[string]string{
		"":                       "expected a name or a value at byte 0",
		"a = ":                   "expected a name or a value at byte 4",
		"a = 'open":              `cannot read "'open" at byte 4`,
		"a = 1 b":                "expected AND, OR or the end at byte 6",
		"(a = 1":                 "expected )",
		"a NOT 1":                "expected BETWEEN, IN or LIKE",
		"a IN (1)":               "expected a string",
		"a LIKE 'x' ESCAPE 'ab'": "one character",
		"XPATH '//a'":            "expected AND, OR or the end",

		"a = 99999999999999999999":                   "cannot read",
		strings.Repeat("(", maxDepth+1) + "a":        "levels of nesting",
		strings.Repeat("NOT ", maxDepth+1):           "levels of nesting",
		strings.Repeat("-", maxDepth+1) + "1":        "levels of nesting",
		strings.Repeat(" ", maxLength) + "yes":       "use at most 32768",
		"a LIKE '" + strings.Repeat("%a", 300) + "'": "longer than 512 bytes",
	} {
		if _, err := Parse(source, Strict); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", source, err, want)
		}
	}
}

func FuzzNoMessageMatchesASelectorAndItsNegation(f *testing.F) {
	f.Add("region IN ('eu','us') AND NOT (total BETWEEN 1 AND -weight * 3e2)")
	f.Add("note LIKE '%!_' ESCAPE '!' OR missing IS NOT NULL")
	f.Fuzz(func(t *testing.T, source string) {
		s, err := Parse(source, Loose)
		if err != nil {
			return
		}
		opposite, err := Parse("NOT ("+source+")", Loose)
		if err == nil && s.Matches(order) && opposite.Matches(order) {
			t.Fatalf("%q and its negation both match", source)
		}
	})
}
