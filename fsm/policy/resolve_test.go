package policy

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

func wantEqual[V any](t *testing.T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(sat.Time{})); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEverySettingReachesItsQueue(t *testing.T) {
	d := parse(t, sample(t))
	wantEqual(t, "an unmatched queue", d.Resolve("notify"), queue.DefaultPolicy())
	wantEqual(t, "a matched queue", d.Resolve("notify.sms.eu"), queue.Policy{
		StoreLimit: 2 << 30, MemoryLimit: 1 << 20, MemoryCursor: true, FlowControl: true, FullTimeout: 3 * time.Second,
		Prefetch: 1000, AckTimeout: 5 * time.Minute, Priorities: true, MaxAttempts: 5, Backoff: 2 * time.Second, MaxBackoff: 20 * time.Minute,
		RetryQueue: "notify.retry", SetsRetries: true, DeadLetter: "notify.dead", DedupWindow: time.Hour,
		PublishQuotas: []string{"ingest"}, DeliveryQuotas: []string{"merchant", "database"},
		BreakerPerKey: true, Breaker: &limits.BreakerRule{
			FailureRatio: 250_000, SlowRatio: 500_000, MinCalls: 10, Probes: 1, OpenFor: 45 * time.Second, Window: 30 * time.Second,
		},
	})
}

func TestMostSpecificPatternWins(t *testing.T) {
	ranked := []string{">", "*.>", "*.*.>", "*.*.*", "a.>", "*.b.>", "a.*.>", "*.*.c", "a.*.*", "a.b.>", "*.b.c", "a.b.*", "a.b.c"}
	for i, winner := range ranked {
		for _, loser := range ranked[:i] {
			d := Document{Queues: map[string]Queue{
				winner: {Prefetch: new(int64(1))},
				loser:  {Prefetch: new(int64(2)), Ordered: new(true)},
			}}
			if p := d.Resolve("a.b.c"); p.Prefetch != 1 || !p.Ordered {
				t.Errorf("%s must win over %s only where both speak; got %+v", winner, loser, p)
			}
		}
	}
}

func TestNarrowEntryUndoesABroadOne(t *testing.T) {
	d := parse(t, `
queues:
  ">": {store_limit: 1GiB, retry_queue: retry, publish_quota: api, breaker: {min_calls: 5}}
  free: {store_limit: 0, retry_queue: "", publish_quota: [], breaker: off}
quotas: {api: {rate: 1/s}}`)
	expected := queue.DefaultPolicy()
	expected.PublishQuotas = []string{}
	wantEqual(t, "free", d.Resolve("free"), expected)
}

func TestSubscriptionPatternTakesOnlyEntriesThatCoverIt(t *testing.T) {
	d := parse(t, `queues: {"a.>": {prefetch: 1}, "a.*": {prefetch: 2}, a.b: {prefetch: 3}}`)
	wantEqual(t, "a.>", d.Resolve("a.>").Prefetch, 1)
	wantEqual(t, "a.*", d.Resolve("a.*").Prefetch, 2)
}

func TestQueueNeverFeedsItself(t *testing.T) {
	d := parse(t, sample(t))
	wantEqual(t, "retries of the retry queue", d.Resolve("notify.retry").RetryQueue, "")
	wantEqual(t, "dead letters of the dead-letter queue", d.Resolve("notify.dead").DeadLetter, "")
}

func TestDefaultBackoffsGiveWayToAChosenOne(t *testing.T) {
	d := parse(t, `queues: {slow: {backoff: 1h}, quick: {max_backoff: 10ms}}`)
	wantEqual(t, "slow", d.Resolve("slow").MaxBackoff, time.Hour)
	wantEqual(t, "quick", d.Resolve("quick").Backoff, 10*time.Millisecond)
}

func TestQuotaRulesHaveDefaultsAndOverrides(t *testing.T) {
	quotas := parse(t, sample(t)+"  plain: {rate: 5/m, per: key, overrides: {big: {rate: 50/m}}}").Quotas
	perMinute := func(n int64) limits.Rate { return limits.Rate{Count: n, Per: time.Minute} }
	for at, expected := range map[[2]string]limits.Rule{
		{"plain", "small"}:       {Algorithm: limits.TokenBucket, Rate: perMinute(5), Burst: 5},
		{"plain", "big"}:         {Algorithm: limits.TokenBucket, Rate: perMinute(50), Burst: 50},
		{"ingest"}:               {Algorithm: limits.TokenBucket, Rate: limits.Rate{Count: 5000, Per: time.Second}, Burst: 10000},
		{"merchant", "big-shop"}: {Algorithm: limits.SlidingWindow, Rate: perMinute(1000)},
		{"database"}:             {Algorithm: limits.Concurrency, Limit: 20},
		{"uploads"}:              {Algorithm: limits.LeakyBucket, Rate: limits.Rate{Count: 1 << 20, Per: time.Second}, Burst: 1, MaxWait: time.Second},
		{"payments"}: {Algorithm: limits.Breaker, Breaker: limits.BreakerRule{
			FailureRatio: 500_000, SlowRatio: 800_000, SlowCall: 2 * time.Second, OpenFor: 30 * time.Second, Window: time.Minute, MinCalls: 20, Probes: 3,
		}},
	} {
		wantEqual(t, at[0], quotas[at[0]].Rule("", at[1]), expected)
		wantEqual(t, "allocations", testing.AllocsPerRun(10, func() { quotas[at[0]].Rule("", at[1]) }), 0)
	}
	scope := func(q Quota) []any {
		return []any{q.PerKey(), q.PerUser(), q.CountsBytes(), q.Shadowed(), q.WaitingLine(), q.PermitLife()}
	}
	wantEqual(t, "merchant", scope(quotas["merchant"]), []any{true, false, false, false, 1000, time.Minute})
	wantEqual(t, "uploads", scope(quotas["uploads"]), []any{false, true, true, true, 1000, time.Minute})
	wantEqual(t, "database", scope(quotas["database"]), []any{false, false, false, false, 50, 10 * time.Second})
}

func BenchmarkResolve(b *testing.B) {
	d := parse(b, "queues:\n"+repeated("  orders.q%d: {store_limit: 1MiB, backoff: 5s}\n", 10_000)+repeated("  t%d.>: {prefetch: 1}\n", maxPatterns))
	for b.Loop() {
		d.Resolve("orders.q77")
	}
}

// BenchmarkChangeToTheLargestPolicy measures all that Apply asks of this package for one command.
func BenchmarkChangeToTheLargestPolicy(b *testing.B) {
	const api = "quotas:\n  api:\n    rate: 1/s\n    per: key\n"
	patterns := repeated("  t%d.>: {prefetch: 1}\n", maxPatterns-1)
	for shape, file := range map[string]string{
		"queues":    "queues:\n" + patterns + repeated("  q%d: {delivery_quota: api}\n", 43_000) + api,
		"quotas":    "queues:\n" + patterns + api + repeated("  k%d: {rate: 1/s}\n", 55_000),
		"overrides": "queues:\n" + patterns + api + "    overrides:\n" + repeated("      k%d: {burst: 1}\n", 57_000),
	} {
		d := parse(b, file)
		for name, set := range map[string]Document{
			"quota":   {Quotas: map[string]Quota{"api": {Allowance: Allowance{Burst: new(int64(5))}}}},
			"queue":   {Queues: map[string]Queue{"q77": {Ordered: new(true)}}},
			"pattern": {Queues: map[string]Queue{"new.>": {Ordered: new(true)}}},
		} {
			b.Run(shape+"/"+name, func(b *testing.B) {
				for b.Loop() {
					next, err := d.Apply(Change{Set: set})
					if err != nil {
						b.Fatal(err)
					}
					Diff(d, next)
					next.JSON()
				}
			})
		}
	}
}
