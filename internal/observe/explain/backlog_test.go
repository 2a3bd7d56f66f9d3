package explain

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/limits"
)

// anyEvidence draws each figure from the values at which some check changes its mind.
func anyEvidence(r *rand.Rand) Evidence {
	amount := func() int64 { return []int64{0, 0, 1, 3, 11, 500, 100_000}[r.IntN(7)] }
	span := func() Seconds { return []Seconds{0, 0.02, 0.5, 2, 20, 4000}[r.IntN(6)] }
	rarely := func() bool { return r.IntN(8) == 0 }
	e := Evidence{
		Queue: "q", Ordered: rarely(), Exclusive: rarely(), Ready: amount(), Delayed: amount(), OldestReady: span(), ConsumerCount: r.IntN(4),
		Recent: Flow{Period: 10, Published: amount(), Acked: amount()},
	}
	if rarely() {
		e.Recent.Failed, e.Recent.PutBack = amount(), amount()
	}
	e.Oldest, e.Recent.Growth = e.OldestReady+span(), e.Recent.Published-e.Recent.Acked
	for range e.ConsumerCount {
		c := Consumer{Paced: !rarely(), Selective: rarely(), Workers: r.IntN(6), RunningFor: span(), Period: 10, Finished: amount(), Work: span(), Usual: span()}
		if c.Running, c.EverFinished = r.IntN(c.Workers+1), c.Finished > 0 || rarely(); rarely() {
			c.Buffered, c.BufferedFor = int(amount()), span()
		}
		if e.Unacked += int64(c.Running + c.Buffered); !rarely() { // or else its node is silent
			e.Consumers = append(e.Consumers, c)
		}
	}
	if e.Ready > 0 {
		e.Keys = []Key{{Key: []string{"", "k"}[r.IntN(2)], Ready: 1 + r.Int64N(e.Ready)}}
	}
	if e.Ready > 0 && rarely() {
		e.PausedKeys = PausedKeys{Count: 1, Ready: 1 + r.Int64N(e.Ready), Longest: []Key{{Key: "p"}}}
	}
	if rarely() {
		e.Quota = &Quota{Name: "api", Rule: limits.Rule{Algorithm: limits.Concurrency, Limit: 1}}
	}
	if rarely() {
		e.Breaker = &Breaker{State: "open", PerKey: rarely(), Open: 1, Keys: []string{"k"}}
	}
	if rarely() {
		e.Uncounted = &Uncounted{Key: "k"}
	}
	return e
}

func TestABacklogThatGrowsOrStandsAlwaysHasAFinding(t *testing.T) {
	r, lastResorts := rand.New(rand.NewPCG(1, 2)), 0
	for range 50_000 {
		e := anyEvidence(r)
		waited := e.Ready > 0 && e.OldestReady >= 1
		for _, c := range e.Consumers {
			waited = waited || c.Buffered > 0 && c.BufferedFor >= 1
		}
		findings := Explain(&e).Findings
		if waited && e.Recent.Growth >= 0 && len(findings) == 0 {
			t.Fatalf("no findings for %+v", e)
		}
		for _, f := range findings {
			if f.Evidence == "" || f.Advice == "" || !strings.HasPrefix(f.Remedy, "sluice ") {
				t.Fatalf("%+v is incomplete, for %+v", f, e)
			}
			if f.Cause == BacklogGrowing || f.Cause == BacklogStanding {
				lastResorts++
			}
		}
	}
	if lastResorts < 1000 {
		t.Errorf("only %d reports got as far as the last check", lastResorts)
	}
}

func failing(key string, messages, attempts int) (failures []Failure) {
	for i := range messages {
		failures = append(failures, Failure{ID: uint64(1000*len(key) + i), Key: []byte(key), Failures: attempts, KeyFailures: messages * attempts})
	}
	return failures
}

func TestTheRemedyForFailuresIsAsNarrowAsTheirCause(t *testing.T) {
	var everyKey []Failure
	for i := range 50 {
		everyKey = append(everyKey, Failure{ID: uint64(i + 1), Key: fmt.Append(nil, i), Failures: 1, KeyFailures: 1})
	}
	for name, c := range map[string]struct {
		failures      []Failure
		failed, acked int64
		want          string
	}{
		"one message":                     {failing("a", 1, 4), 1, 2000, "sluice message show 1000"},
		"one key among many":              {failing("a", 10, 1), 10, 2000, "sluice queue pause q --key a"},
		"two keys among many":             {append(failing("a", 5, 1), failing("bb", 9, 1)...), 14, 2000, "sluice queue pause q --key bb"},
		"two keys, and no success":        {append(failing("a", 5, 1), failing("bb", 9, 1)...), 14, 0, "sluice queue pause q"},
		"every key, one of them thrice":   {append(everyKey, failing("a", 3, 1)...), 53, 100, "sluice queue pause q"},
		"a key that cannot be typed":      {failing("a\x1b[2J", 10, 1), 10, 2000, "sluice queue peek q --json"},
		"a few failures that are retried": {everyKey[:5], 5, 2000, ""},
	} {
		e := Evidence{Queue: "q", Delayed: c.failed, ConsumerCount: 1, Failures: c.failures, Recent: Flow{Period: 10, Failed: c.failed, Acked: c.acked}}
		var got string
		for _, f := range Explain(&e).Findings {
			got += f.Remedy
		}
		if got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestAShellReadsAKeyAsItWasMeant(t *testing.T) {
	for _, key := range []string{"a'b\" $(echo)`x`;|& *", "--force", handler, "über ~"} {
		remedy := Explain(&Evidence{Queue: "-q", Delayed: 9, Failures: failing(key, 9, 1)}).Findings[0].Remedy
		words, err := exec.CommandContext(t.Context(), "sh", "-c", `sluice() { printf '%s\n' "$@"; }; `+remedy).Output()
		if want := "queue\npause\n--key\n" + key + "\n--\n-q\n"; string(words) != want || err != nil {
			t.Errorf("%q (%v), want %q", words, err, want)
		}
	}
}
