package policy

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

func parse(t testing.TB, file string) *Document {
	t.Helper()
	d, err := Parse([]byte(file))
	if err != nil {
		t.Fatalf("%v\nin:\n%.2000s", err, file)
	}
	return d
}

func sample(t testing.TB) string {
	t.Helper()
	file, err := os.ReadFile("testdata/policy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

func wantSame(t testing.TB, got, want *Document) {
	t.Helper()
	if differences := Diff(want, got); len(differences) > 0 {
		t.Errorf("the documents differ: %v", differences)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error: %v\nwant one with: %s", err, part)
	}
}

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	file := sample(t)
	windows := "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")
	wantSame(t, parse(t, windows), parse(t, file))
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		wide, err := binary.Append(nil, order, utf16.Encode([]rune(windows)))
		if err != nil {
			t.Fatal(err)
		}
		wantSame(t, parse(t, string(wide)), parse(t, file))
	}
}

func TestLooseTypingMeansTheSame(t *testing.T) {
	loose := `---
Usage: {Store: 1 gb, TEMP: 512M}
queues:
  base: &base {Max-Attempts: "3", ordered: Yes, publishQuota: api, when full: FAIL, breaker: {}}
  jobs: {<<: *base, max_attempts: 1_000, ack_timeout: 2 min, breaker: off, delivery_quota: "api, b"}
  flat: {breaker.failure_ratio: 25%}
  bare:
quotas:
  api: {algorithm: Token_Bucket, rate: 5 per minute, burst: 1k}
  b: {rate: 0.2/s}
---
`
	strict := `
usage: {store: 1000000000, temp: 512000000}
queues:
  base: {max_attempts: 3, ordered: true, publish_quota: [api], when_full: fail, breaker: {enabled: true}}
  jobs: {max_attempts: 1000, ordered: true, publish_quota: [api], when_full: fail, breaker: {enabled: false},
    ack_timeout: 120s, delivery_quota: [api, b]}
  flat: {breaker: {failure_ratio: 0.25}}
quotas:
  api: {algorithm: token-bucket, rate: 5/m, burst: 1000}
  b: {rate: 1/5s}
`
	wantSame(t, parse(t, loose), parse(t, strict))
}

func TestMistakesAreRefusedWithTheirLineAndARemedy(t *testing.T) {
	const job, quota = "queues:\n  jobs:\n    ", "quotas:\n  api:\n    "
	for file, part := range map[string]string{
		"":                                       "is empty",
		"# nothing\n---\n":                       "is empty",
		"- queues":                               "line 1: the policy must hold lines",
		"{}\n---\n{}":                            "line 2: a second document",
		"queues:\n\tjobs: {}":                    "line 2: found character",
		"queues:\n  *.eu: {}":                    "quotes around a pattern",
		"\nqueus: {}":                            `line 2: unknown key "queus"; did you mean queues?`,
		"usage:\n  store: 1,5GB":                 "line 2: usage store: \"1,5GB\" has a comma",
		"queues:\n  a: {}\n  a: {}":              `line 3: queues already has "a", on line 2`,
		"queues:\n  a..b: {}":                    "line 2: queue \"a..b\": the name \"a..b\" has an empty word",
		"queues:\n  a.>.b: {}":                   "misplaces a wildcard",
		"queues: &q {<<: *q}":                    "in a circle",
		job + "prefech: 1":                       `line 3: queue "jobs": unknown key "prefech"; did you mean prefetch?`,
		job + "colour: red":                      "the keys here are store_limit, memory_limit",
		job + "breaker: {open: 1s, mincals: 1}":  `unknown key "breaker.open"`,
		job + "prefetch:":                        `line 3: queue "jobs" prefetch: it has no value`,
		job + "prefetch: -1":                     "from 0 to 1000000",
		job + "prefetch: [1]":                    "where one value belongs",
		job + "prefetch:1":                       "a space after the colon",
		job + "ordered: maybe":                   "neither true nor false",
		job + "cursor: memroy":                   "did you mean memory?",
		job + "backoff: 30":                      "a number and a unit",
		job + "backoff: 1h\n    max_backoff: 1m": `line 3: queue "jobs" backoff: 1h is above max_backoff`,
		job + "backoff: 1s\n    Back-off: 2s":    "line 4: queue \"jobs\" already has \"Back-off\", on line 3",
		job + "dead_letter: jobs":                "names the queue itself",
		job + "retry_queue: jobs":                "names the queue itself",
		job + "retry_queue: x.*":                 "one of * > @ ,",
		job + "publish_quota: [a, a]":            "listed twice",
		job + "publish_quota: api":               `line 3: queue "jobs" publish_quota: there is no quota "api"; define it`,

		job + "retry_queue: x\n    dead_letter: x":                                  "line 4: queue \"jobs\" dead_letter: it is also the retry_queue",
		job + "breaker: {probes: 1}\n    breaker.probes: 2":                         "line 4: queue \"jobs\" breaker.probes is already given on line 3",
		job + "publish_quota: apo\n" + quota + "rate: 1/s":                          `did you mean "api"?`,
		job + "publish_quota: api\n" + quota + "{algorithm: concurrency, limit: 1}": "never gives a permit back",
		job + "delivery_quota: api\n" + quota + "algorithm: breaker":                "use the queue's breaker setting",

		quota:                                              "line 2: quota \"api\": a token-bucket quota needs a rate",
		quota + "algorithm: concurrency":                   "needs a limit",
		quota + "limit: 20":                                "line 3: quota \"api\" limit: a token-bucket quota has no use for it; remove it, or set algorithm to concurrency",
		quota + "{rate: 1/s, burst: 0}":                    "from 1 to",
		quota + "{rate: 1/s, burst: 1.5}":                  "not a whole number",
		quota + "{algorithm: breaker, failure_ratio: 0}":   "could never open",
		quota + "{algorithm: breaker, slow_ratio: 1}":      "add slow_call",
		quota + "{algorithm: breaker, open_for: 0s}":       "cannot be 0",
		quota + "{rate: 1/s, overrides: {a: {rate: 2/s}}}": "set per to key or user",
		quota + "{rate: 1/s, overides: {}}":                "did you mean overrides?",
		quota + "rate: 1/s\n    per: key\n    overrides:\n      a:\n        limit: 2": `line 7: quota "api" override "a" limit:`,
	} {
		t.Run(file, func(t *testing.T) {
			_, err := Parse([]byte(file))
			wantError(t, err, part)
		})
	}
}

func repeated(format string, times int) string {
	var text strings.Builder
	for i := range times {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestOversizedPoliciesAreRefused(t *testing.T) {
	bomb := "queues:\n  a:\n    <<:\n    - &m0 {}\n"
	for i := range maxMergeDepth - 1 {
		bomb += fmt.Sprintf("    - &m%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*m%d,", i), 50))
	}
	for part, file := range map[string]string{
		"file is larger than 4MiB": strings.Repeat("#", MaxFileBytes+1),
		"aliases make the policy":  bomb,
		"exceeded max depth":       strings.Repeat("[", 100_000),
		"use at most 1000":         "queues:\n" + repeated("  q%d.*: {prefetch: 1}\n", maxPatterns+1),
		"the most is 2MiB":         "queues:\n" + repeated("  "+strings.Repeat("q", 240)+"%d: {prefetch: 1}\n", 9000),
	} {
		_, err := Parse([]byte(file))
		wantError(t, err, part)
	}
}

func TestJSONHasTheSameKeysWithSizesInBytes(t *testing.T) {
	const expected = `{"usage":{"store":1073741824},"queues":{"jobs":{"backoff":"5m","publish_quota":[],` +
		`"breaker":{"per":"key","failure_ratio":0.5}}},"quotas":{"api":{"rate":"17/30s"}}}`
	var d Document
	if err := json.Unmarshal([]byte(strings.Replace(expected, "1073741824", `"1GiB"`, 1)), &d); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(d); string(got) != expected {
		t.Errorf("got %s, %v\nwant %s", got, err, expected)
	}
	wantError(t, json.Unmarshal([]byte(`{"set":{"queues":{"a":{"prefech":1}}}}`), new(Change)), "prefech")
}

func TestValuesFromJSONMeetTheSameChecksAsAFile(t *testing.T) {
	for text, part := range map[string]string{
		`{"queues":{"a":{"prefetch":-1}}}`:                                         "from 0 to",
		`{"queues":{"a":{"cursor":"Memory"}}}`:                                     `write "memory"`,
		`{"queues":{"a":{"publish_quota":[""]}}}`:                                  "no quota",
		`{"quotas":{"a":{"algorithm":"guess","rate":"1/s"}}}`:                      "use one of token-bucket",
		`{"quotas":{"a":{"rate":"1/s","per":"key","overrides":{"":{"burst":1}}}}}`: "needs a key",
	} {
		var d Document
		if err := json.Unmarshal([]byte(text), &d); err != nil {
			t.Fatal(err)
		}
		wantError(t, d.Check(), part)
	}
}

func FuzzAcceptedFileSurvivesExportAndJSON(f *testing.F) {
	f.Add(sample(f))
	f.Add("{}")
	f.Add(tiered)
	f.Add(`queues: {"null": &a {retry_queue: "", dead_letter: "~", publish_quota: []}, ">": {<<: [*a]}, "1": {breaker: on}}`)
	f.Add(`quotas: {"no": {rate: 1/s, per: user, overrides: {"<<": {burst: 1}, "a\n: b": {burst: 2}, " é\x01": {burst: 3}}}}`)
	f.Fuzz(func(t *testing.T, file string) {
		d, err := Parse([]byte(file))
		if err != nil {
			if strings.HasPrefix(err.Error(), "line 0") {
				t.Fatalf("the error lost its line: %v", err)
			}
			return
		}
		exported := parse(t, string(d.YAML()))
		wantSame(t, exported, d)
		if !bytes.Equal(exported.YAML(), d.YAML()) {
			t.Errorf("a second export differs:\n%s", exported.YAML())
		}
		data, err := json.Marshal(d)
		var stored Document
		if err != nil || json.Unmarshal(data, &stored) != nil {
			t.Fatalf("%s does not read back: %v", data, err)
		}
		wantSame(t, &stored, d)
	})
}

func TestJSONIsAPolicyFileToo(t *testing.T) {
	d := parse(t, sample(t))
	data, err := json.MarshalIndent(d, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, parse(t, string(data)), d)
}
