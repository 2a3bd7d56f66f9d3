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
	expectTruths(t, "", Strict, map[string][]string{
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
			"missing NOT LIKE 'a'", "missing = 1 OR FALSE", "missing = 1 AND rush",
			"total BETWEEN missing AND 30", "total BETWEEN 1 AND missing",
		},
	})
}

// expectTruths takes lists of selectors by what they should come to.
func expectTruths(t *testing.T, prefix string, typing Typing, cases map[string][]string) {
	t.Helper()
	for want, sources := range cases {
		for _, source := range sources {
			if got := truth(t, prefix+source, typing); got != want {
				t.Errorf("%s is %s, want %s", source, got, want)
			}
		}
	}
}

func TestStrictTypingHasActiveMQsAdditions(t *testing.T) {
	expectTruths(t, "", Strict, map[string][]string{
		"true": {
			"region + '-' + count = 'eu-12'", "region + total + weight * 2 + rush = 'eu255.0true'", "'' + 1e7 + 1e-4 = '1.0E71.0E-4'",
			"/* why */ rush /* a * b\n*/", "rush -- why\nAND total = 25", "total--1 = 26", "note <> '/* text */'",
			"total > 1 = TRUE", "region LIKE 'x' = FALSE", "missing > 1 IS NULL", "FALSE = NOT rush", "NOT region",
			"weight % 2 = 0.5", "total / 0 > big", "-9223372036854775808 < -big", "+region = 'eu'",
			"missing = absent", "'eu' <> missing", "'a!b' LIKE 'a!b' ESCAPE '!'", "'a!' LIKE 'a!!' ESCAPE '!'",
			"REGEX('^e.$', region)", "REGEX('5', total)", "NOT REGEX('.*', missing)", `REGEX('[\[a]', 'a')`,
			`REPLACE(region, '(e)(?<second>u)', '${second}$1x\$') = 'uex$'`, "REPLACE(count, '[0-9]', '#') = '##'",
			"INLIST(MAKELIST(1, 25, 'x'), total)", "INLIST(SPLIT('us,eu', ','), region)", "INLIST(SPLIT('a,b,c', ',', 2), 'b,c')",
			"INLIST(SPLIT('a,,', ',', -1), '')", "INLIST(SPLIT('', ','), '')", "INLIST(SPLIT(region, ''), 'u')",
		},
		"false": {
			"region", "region NOT BETWEEN 1 AND 2", "region = missing", "total / 0 = 1", "total % 0 < 1", "count + 1 = 13",
			"INLIST(MAKELIST('25'), total)", "INLIST(SPLIT('a,,', ','), '')", "INLIST(MAKELIST('a'), missing)",
		},
		"unknown": {
			"total IN ('25')", "total NOT IN ('1')", "region + missing = 'eu'", "total + region = 1", "count * 2 = 24",
			"REPLACE(missing, 'a', 'b') = ''", "INLIST(SPLIT(missing, ','), 'a')",
		},
	})
}

func TestThePrefixConvertsTextOnlyInComparisons(t *testing.T) {
	expectTruths(t, ConvertStrings, Strict, map[string][]string{
		"true":  {"count = 12", "9 < count", "flag = TRUE", "'True' = TRUE", "region = FALSE", "count + 1 = 121", "total = '25'"},
		"false": {"region > 1", "'NaN' > 1", "'inf' > 1", "flag"},
	})
}

// An operator's filter deletes what it matches.
func TestLooseTypingAddsNumbersAndNeverGuessesAtWhatIsMissing(t *testing.T) {
	expectTruths(t, "", Loose, map[string][]string{
		"true":    {"count + 1 = 13", "count * count = 144", "region + count = 'eu12'", "flag"},
		"unknown": {"missing = absent", "'eu' <> missing", "NOT region"},
	})
}

func TestWhatASelectorMakesOfALongValueIsBounded(t *testing.T) {
	long := func(string) Value { return Text(strings.Repeat("a", maxText)) }
	for _, source := range []string{
		"a + a IS NULL", "REPLACE(a, 'a', 'bb') IS NULL", "REPLACE(a, 'a*b|a', '') IS NULL", "INLIST(SPLIT(a, 'a*b|a'), '') IS NULL",
		"REPLACE(a, 'a', '') = ''",
	} {
		if s, err := Parse(source, Strict); err != nil || !s.Matches(long) {
			t.Errorf("%s does not hold: %v", source, err)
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
		"XPATH '//a'":            "cannot read the body",
		"a = NULL":               "IS NULL",
		"a + 1":                  "no condition",
		"'a' OR b":               "no condition",
		"a > TRUE":               "truth values",
		"a /* open":              "has no */",

		"hyphenated_properties:a-b = 1":        "double quotes",
		"UPPER(a) = 'A'":                       "in place of the function UPPER",
		"SPLIT(a, ',') = 'A'":                  "INLIST around",
		"INLIST(a, 'x')":                       "expected MAKELIST or SPLIT",
		"REGEX(a, b)":                          "expected a string",
		"REGEX('(?=a)', b)":                    "no lookarounds",
		"REGEX('[a-z&&[^x]]', b)":              "holds another",
		"REGEX('a{600}', b)":                   "longer than 512 bytes",
		"REPLACE(a, 'x', '$1') = 'y'":          "no group",
		strings.Repeat("REPLACE(", maxDepth+1): "levels of nesting",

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
	f.Add("INLIST(SPLIT(REPLACE(region + 1, '(e)', '$1,'), ','), 'e') /* why */ OR REGEX('u$', note)")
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
