package explain

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func causes(e Evidence) (found []Cause) {
	for _, f := range Explain(&e).Findings {
		found = append(found, f.Cause)
	}
	return found
}

// crowd is a long backlog and one consumer whose 100 workers are all busy.
func crowd(work, spread, turn Seconds) Evidence {
	finished := int64(10 * 100 / work)
	return Evidence{
		Queue: "jobs", Ready: 100_000, Unacked: 100, Oldest: 60, OldestReady: 60, Recent: Flow{Period: 10, Acked: finished}, ConsumerCount: 1,
		Consumers: []Consumer{{
			Paced: true, Workers: 100, Running: 100, RunningFor: work, Period: 10, Finished: finished,
			Work: work, Usual: work, EverFinished: true, Spread: spread, Serial: turn,
		}},
	}
}

func TestLookalikesAreToldApart(t *testing.T) {
	with := func(e Evidence, change func(*Evidence, *Consumer)) Evidence {
		change(&e, &e.Consumers[0])
		return e
	}
	for name, c := range map[string]struct {
		evidence Evidence
		want     []Cause
	}{
		"behind a lock":                     {crowd(2, 0.1, 0.02), []Cause{SerializedHandler}},
		"parallel, and as slow":             {crowd(2, 0.1, 2/6.5), []Cause{TooFewConsumers}},
		"parallel, with times all over":     {crowd(2, 2, 0.02), []Cause{TooFewConsumers}},
		"parallel, and once very quick":     {crowd(2, 0.1, 0.0001), []Cause{TooFewConsumers}},
		"a burst that will soon be through": {with(crowd(2, 0.1, 0.3), func(e *Evidence, _ *Consumer) { e.Ready, e.Recent.Growth = 1000, -500 }), nil},
		"long work that is always long":     {with(crowd(100, 5, 15), func(e *Evidence, c *Consumer) { e.Ready, c.RunningFor = 0, 150 }), nil},
		"short work that has run long":      {with(crowd(2, 0.1, 0.3), func(_ *Evidence, c *Consumer) { c.RunningFor = 150 }), []Cause{StuckConsumer}},
		"a few failures among many acks":    {with(crowd(2, 0.1, 0.3), func(e *Evidence, _ *Consumer) { e.Ready, e.Recent.Failed = 0, 10 }), nil},
		"a buffer that nobody else wants":   {with(crowd(2, 0.1, 0.3), func(e *Evidence, c *Consumer) { e.Ready, c.Buffered, c.BufferedFor = 0, 500, 9 }), nil},
		"failures that wait out a backoff": {
			Evidence{Delayed: 4, ConsumerCount: 1, Consumers: []Consumer{{Failures: 12}}, Recent: Flow{Period: 10}}, []Cause{FailingHandlers},
		},
		"a topic that is behind":                    {with(crowd(2, 0.1, 0.3), func(e *Evidence, _ *Consumer) { e.Arriving, e.OldestArriving = e.Ready, 20 }), []Cause{FanningOut}},
		"messages that were published with a delay": {Evidence{Delayed: 4}, nil},
	} {
		if got := causes(c.evidence); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestEnoughConsumersKeepUpAndClearTheBacklog(t *testing.T) {
	e := crowd(2, 0.1, 0.3) // 50 a second
	e.Ready, e.Recent.Published = 1500, 2000
	// 200 a second come in, and 1,500 in 30s are 50 more.
	if f := Explain(&e).Findings[0]; f.ConsumersNeeded != 5 || !strings.Contains(f.Remedy, "--concurrency 400") {
		t.Errorf("%+v", f)
	}
}

func TestTheForecastNamesTheLimitThatComesFirst(t *testing.T) {
	e := Evidence{Ready: 600, Limits: []Limit{{"the store limit", 0, 90_000}, {"its store_limit", 1000, 13_000}, {"none", 5, 0}}}
	for want, flow := range map[string]Flow{
		"reaches its store_limit in 2m": {Period: 10, Growth: 10, ByteGrowth: 1000},
		"drains in 1m 40s":              {Period: 10, Acked: 60, Growth: -60, ByteGrowth: -1000},
		"not draining":                  {Period: 10, Growth: -60, ByteGrowth: -1000}, // as after a purge
	} {
		e.Recent = flow
		report := Explain(&e)
		if _, err := json.Marshal(report); err != nil || report.Outlook() != want {
			t.Errorf("%q (%v), want %q", report.Outlook(), err, want)
		}
	}
}

func TestAShellReadsARemedyAsItWasMeant(t *testing.T) {
	paste := func(line string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `sluice() { printf '%s\n' "$@"; }; `+line)
		cmd.Env = []string{}
		words, err := cmd.Output()
		return string(words), err
	}
	for name, want := range map[string]string{
		"a'b\"$(echo)`x`;|&": "queue\nresume\na'b\"$(echo)`x`;|&\n",
		"--force":            "queue\nresume\n--\n--force\n",
	} {
		if got, err := paste(Explain(&Evidence{Queue: name, Paused: true}).Findings[0].Remedy); got != want || err != nil {
			t.Errorf("%q (%v), want %q", got, err, want)
		}
	}
	consume := Explain(&Evidence{Queue: "audit@orders.>", Ready: 1}).Findings[0].Remedy
	if got, err := paste(consume); err == nil {
		t.Errorf("it ran without a handler: %q", got)
	}
	if got, err := paste("HANDLER='my handler'; " + consume); got != "consume\norders.>\n--topic\n--durable\naudit\n--exec\nmy handler\n" {
		t.Errorf("%q (%v)", got, err)
	}
}
