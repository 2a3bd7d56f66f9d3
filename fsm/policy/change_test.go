package policy

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"

	"pgregory.net/rapid"
)

// change applies a change as it arrives through the log, and checks that d is left alone.
func change(t *testing.T, d *Document, text string) (*Document, error) {
	t.Helper()
	var c Change
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	before := string(d.YAML())
	next, err := d.With(c)
	wantEqual(t, "the original", string(d.YAML()), before)
	return next, err
}

const small = `
usage: {store: 1GiB, temp: 1MiB}
queues:
  jobs: {prefetch: 5, publish_quota: api, breaker: {probes: 2}}
quotas:
  api: {rate: 5/s, burst: 9, per: key, overrides: {a: {rate: 7/s, burst: 8}, b: {burst: 1}}}
`

func TestChangeTouchesOnlyWhatItNames(t *testing.T) {
	for text, expected := range map[string][]string{
		`{}`: nil,
		`{"set": {"queues": {"jobs": {"prefetch": 6, "breaker": {"per": "key"}}}, "usage": {"temp": "2MiB"}}}`: {
			`~ usage temp: 1MiB -> 2MiB`, `~ queue "jobs" prefetch: 5 -> 6`, `+ queue "jobs" breaker.per: key`,
		},
		`{"set": {"quotas": {"api": {"overrides": {"a": {"burst": 3}}}}}}`: {`~ quota "api" override "a" burst: 8 -> 3`},
		`{"set": {"quotas": {"api": {"algorithm": "fixed-window"}}}}`: {
			`- quota "api" burst: 9`, `+ quota "api" algorithm: fixed-window`,
			`- quota "api" override "a" burst: 8`, `- quota "api" override "b" burst: 1`,
		},
		`{"unset": [{"section": "usage", "key": "temp"}, {"section": "queues", "name": "jobs", "key": "publish-quota"},
		  {"section": "queues", "name": "jobs", "key": "breaker"}]}`: {
			`- usage temp: 1MiB`, `- queue "jobs" publish_quota: api`, `- queue "jobs" breaker.probes: 2`,
		},
		`{"unset": [{"section": "quotas", "name": "api", "override": "a", "key": "rate"}, {"section": "quotas", "name": "api", "override": "b"}]}`: {
			`- quota "api" override "a" rate: 7/s`, `- quota "api" override "b" burst: 1`,
		},
		`{"unset": [{"section": "quotas", "name": "api", "key": "per"}, {"section": "quotas", "name": "api", "key": "overrides"}]}`: {
			`- quota "api" per: key`, `- quota "api" override "a" rate: 7/s`, `- quota "api" override "a" burst: 8`, `- quota "api" override "b" burst: 1`,
		},
	} {
		d := parse(t, small)
		next, err := change(t, d, text)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, text, differences(d, next), expected)
	}
}

func TestReplacingOrDeletingKeepsUsageLimitsLeftOut(t *testing.T) {
	for _, text := range []string{
		`{"replace": true, "set": {"usage": {"temp": 0}}}`,
		`{"delete_queues": ["jobs", "absent"], "delete_quotas": ["api"], "set": {"usage": {"temp": 0}}}`,
	} {
		next, err := change(t, parse(t, small), text)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, text, string(next.YAML()), "usage:\n  store: 1GiB\n  temp: 0B\n")
	}
}

func TestChangeThatWouldBreakThePolicyIsRefused(t *testing.T) {
	for text, part := range map[string]string{
		`{"delete_quotas": ["api"]}`: `quota "api" is in use by queue "jobs"`,
		`{"delete_quotas": ["apo"]}`: `did you mean "api"?`,
		`{"set": {"quotas": {"api": {"algorithm": "concurrency", "limit": 1}}}}`: "never gives a permit back",
		`{"unset": [{"section": "quotas", "name": "api", "key": "rate"}]}`:       "needs a rate",
		`{"unset": [{"section": "quotas", "name": "other", "key": "rate"}]}`:     `no quota "other"`,
		`{"unset": [{"section": "queues", "name": "jobs", "key": "prefech"}]}`:   "did you mean prefetch?",
		`{"unset": [{"section": "queue", "name": "jobs", "key": "prefetch"}]}`:   "did you mean queues?",
	} {
		_, err := change(t, parse(t, small), text)
		wantError(t, err, part)
	}
}

func TestOverrideFlagAllowsPunctuationInKeys(t *testing.T) {
	var q Quota
	for _, text := range []string{"::1=x:rate=10/m", "::1=x:burst=3"} {
		if err := q.SetOverride(text); err != nil {
			t.Fatal(err)
		}
	}
	rule := q.Rule("", "::1=x")
	wantEqual(t, "rule", fmt.Sprint(rule.Rate, rule.Burst), "10/m 3")
	wantError(t, q.SetOverride("shop=10/m"), "write KEY:SETTING=VALUE")
	wantError(t, q.SetOverride("shop:rat=10/m"), "did you mean rate?")
	wantError(t, q.SetOverride("shop:rate=10"), "not a rate")
}

func TestManualHasEveryKeyAndAWorkingExample(t *testing.T) {
	page, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	wantDocumented(t, string(page), UsageKeys())
	wantDocumented(t, string(page), QueueKeys())
	wantDocumented(t, string(page), QuotaKeys())
	for _, block := range strings.Split(string(page), "```yaml")[1:] {
		example, _, _ := strings.Cut(block, "```")
		parse(t, example)
	}
}

func wantDocumented[T any](t *testing.T, page string, keys []Key[T]) {
	t.Helper()
	for _, k := range keys {
		if !strings.Contains(page, "| `"+strings.TrimPrefix(k.Name, "breaker.")+"` |") {
			t.Errorf("docs/policy.md has no row for --%s", k.Flag())
		}
	}
}

// randomChange draws from so few names that its edits keep meeting each other.
func randomChange(t *rapid.T) string {
	queue := rapid.SampledFrom([]string{"a", "c.*", "c.>"}).Draw(t, "queue")
	quota := rapid.SampledFrom([]string{"x", "y"}).Draw(t, "quota")
	return strings.NewReplacer("QUEUE", queue, "QUOTA", quota).Replace(rapid.SampledFrom([]string{
		`{"set": {"usage": {"store": "1GiB"}, "queues": {"QUEUE": {}}}}`,
		`{"set": {"queues": {"QUEUE": {"publish_quota": ["QUOTA"]}}}}`,
		`{"set": {"queues": {"QUEUE": {"delivery_quota": ["QUOTA"]}}}}`,
		`{"set": {"quotas": {"QUOTA": {"algorithm": "token-bucket", "rate": "5/s"}}}}`,
		`{"set": {"quotas": {"QUOTA": {"algorithm": "concurrency", "limit": 5}}}}`,
		`{"set": {"quotas": {"QUOTA": {"algorithm": "breaker"}}}}`,
		`{"set": {"quotas": {"QUOTA": {"per": "key", "overrides": {"k": {"burst": 2}}}}}}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "key": "per"}]}`,
		`{"unset": [{"section": "queues", "name": "QUEUE", "key": "publish_quota"}, {"section": "usage", "key": "store"}]}`,
		`{"set": {"quotas": {"QUOTA": {"per": "user", "overrides": {"j": {"rate": "1/s"}, "k<": {"rate": "2/s"}}}}}}`,
		`{"set": {"quotas": {"QUOTA": {"algorithm": "leaky-bucket", "rate": "5/s", "per": "key", "overrides": {"j": {"max_wait": "1s"}}}}}}`,
		`{"set": {"quotas": {"QUOTA": {"overrides": {"": {"burst": 2}}}}}}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "key": "algorithm"}]}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "key": "overrides"}]}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "override": "j"}]}`,
		`{"delete_quotas": ["QUOTA"], "set": {"quotas": {"QUOTA": {"algorithm": "concurrency", "limit": 1}}}}`,
		`{"set": {"quotas": {"QUOTA": {"per": "key", "plans": {"free": {}, "pro": {"rate": "unlimited"}}}}}}`,
		`{"set": {"quotas": {"QUOTA": {"rate": "0/s", "plans": {"free": {"burst": 2}}}}}}`,
		`{"set": {"quotas": {"QUOTA": {"algorithm": "fixed-window", "rate": "5/d"}}}}`,
		`{"set": {"quotas": {"QUOTA": {"rate": "5/month"}}}}`,
		`{"set": {"quotas": {"QUOTA": {"time_zone": "UTC"}}}}`,
		`{"set": {"quotas": {"QUOTA": {"rate": "5/d", "per": "key", "overrides": {"j": {"rate": "1/s"}, "k": {"burst": 2}}}}}}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "plan": "free", "key": "burst"}]}`,
		`{"unset": [{"section": "quotas", "name": "QUOTA", "key": "plans"}]}`,
		`{"delete_queues": ["QUEUE"]}`,
		`{"delete_quotas": ["QUOTA"]}`,
		`{"replace": true, "set": {"quotas": {"QUOTA": {"rate": "1/s"}}}}`,
	}).Draw(t, "change"))
}

func TestCheckingOnlyWhatChangedMissesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := new(Document)
		for range 30 {
			var c Change
			if err := json.Unmarshal([]byte(randomChange(t)), &c); err != nil {
				t.Fatal(err)
			}
			before, _ := json.Marshal(d)
			next, err := d.With(c)
			if after, _ := json.Marshal(d); string(after) != string(before) {
				t.Fatalf("the original became %s", after)
			}
			if err != nil {
				continue
			}
			afresh := &Document{Usage: next.Usage, Queues: next.Queues, Quotas: next.Quotas}
			if err := afresh.Check(); err != nil {
				t.Fatalf("the change passed, but: %v", err)
			}
			if next.size() != afresh.size() {
				t.Fatalf("the size was carried forward as %d, and is %d", next.size(), afresh.size())
			}
			if want, err := json.Marshal(afresh); err != nil || string(next.JSON()) != string(want) {
				t.Fatalf("the JSON was carried forward as\n%s\nand is\n%s", next.JSON(), want)
			}
			if got, want := next.patterns.queues.ranked, afresh.patternIndexes().queues.ranked; !slices.Equal(got, want) {
				t.Fatalf("the patterns were carried forward as %v, and are %v", got, want)
			}
			if same := string(d.YAML()) == string(next.YAML()); same != (len(Diff(d, next)) == 0) {
				t.Fatalf("the differences are %v between\n%s\nand\n%s", Diff(d, next), d.YAML(), next.YAML())
			}
			d = next
		}
	})
}

func TestAChangeSaysWhetherItNamesANewKey(t *testing.T) {
	for text, names := range map[string]bool{
		`{"set": {"usage": {"metadata": 0}}}`:                                         true,
		`{"unset": [{"section": "usage", "key": "MetaData"}]}`:                        true,
		`{"set": {"queues": {"a": {"key_header": ""}}}}`:                              true,
		`{"set": {"queues": {"a": {"key_limit": 0}}}}`:                                true,
		`{"set": {"queues": {"a": {"keep_acked": "1h"}}}}`:                            true,
		`{"set": {"queues": {"a": {"on_expiry": "drop"}}}}`:                           true,
		`{"unset": [{"section": "queues", "name": "a", "key": "delete-after-idle"}]}`: true,
		`{"unset": [{"section": "queues", "name": "a", "key": "breaker"}]}`:           false,
		`{"replace": true, "set": {"usage": {"store": 1}}}`:                           false,
		`{"unset": [{"section": "usage", "key": "temp"}]}`:                            false,
		`{"set": {"queues": {"metadata": {"dead_letter": "metadata2"}}}}`:             false,
	} {
		c, err := ReadChange([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, text, c.Level() == codec.Stepwise, names)
	}
}
