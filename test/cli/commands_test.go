package cli

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/test/proc"
)

func oneNode(t *testing.T) *proc.Node {
	t.Parallel()
	return proc.Start(t, 1).Nodes[0]
}

func TestPublishAndConsumeCarryBodiesAndOptions(t *testing.T) {
	n := oneNode(t)
	withInput(n.Command("publish", "jobs"), "two\nlines\x00\xff").Output(t)
	equal(t, n.Sluice("consume", "jobs", "--count", "1"), "two\nlines\x00\xff\n")

	n.Sluice("publish", "jobs", "later", "--delay", "1h")
	n.Sluice("publish", "jobs", "once", "--count", "3", "--dedup-id", "d", "--non-persistent")
	n.Sluice("publish", "jobs", "urgent", "--priority", "9", "--key", "shop", "--header", "a=b=c,d")
	contains(t, n.Sluice("consume", "jobs", "--count", "1", "--json"), `"body":"urgent"`, `"key":"shop"`, `"a":"b=c,d"`)
	equal(t, counts(t, n, "jobs"), queueCounts{Ready: 1, Delayed: 1})

	consumer := n.Command("consume", "jobs").Start(t)
	awaitText(t, consumer.Stdout, "once\n")
	equal(t, consumer.Terminate(), proc.Result{Stdout: "once\n"})
	equal(t, n.Sluice("consume", "jobs", "--idle", "100ms"), "")
	equal(t, counts(t, n, "jobs"), queueCounts{Delayed: 1})
}

func TestADurableSubscriptionKeepsWhatItMissed(t *testing.T) {
	n := oneNode(t)
	n.Sluice("consume", "prices.>", "--durable", "audit", "--idle", "1ms")
	n.Sluice("publish", "prices.eu", "42", "--topic")
	equal(t, counts(t, n, "audit@prices.>").Ready, 1)
	equal(t, n.Sluice("consume", "prices.>", "--topic", "--durable", "audit", "--count", "1"), "42\n")
}

func TestAFailedExecIsRetriedDeadLetteredAndRedriven(t *testing.T) {
	n := oneNode(t)
	n.Sluice("queue", "set", "jobs", "--max-attempts", "2", "--backoff", "1ms")
	withInput(n.Command("publish", "jobs", "--lines"), "bad\ngood\n").Output(t)

	worker := n.Command("consume", "jobs", "--exec", `body=$(cat); echo "$body $SLUICE_MESSAGE_ATTEMPT"; test "$body" = good`).Start(t)
	awaitCounts(t, n, "jobs.dead", func(q queueCounts) bool { return q.Ready == 1 })
	awaitText(t, worker.Stdout, "good 1")
	result := worker.Terminate()
	equal(t, result.Status, 0)
	contains(t, result.Stdout, "bad 1", "bad 2")
	contains(t, n.Sluice("queue", "peek", "jobs.dead"), "exit status 1", "bad")

	contains(t, n.Sluice("queue", "redrive", "jobs.dead"), "1 message")
	equal(t, n.Sluice("consume", "jobs", "--count", "1"), "bad\n")
}

func TestABlockedPublishNamesItsLimitAndResumes(t *testing.T) {
	n := oneNode(t)
	exits(t, n.Command("usage", "set", "--store", "900TiB"), 0, "warning", "disk")
	n.Sluice("usage", "set", "--store", "16KiB")
	body := strings.Repeat("x", 10<<10)
	n.Sluice("publish", "jobs", body)
	contains(t, n.Sluice("usage"), "16 KiB")

	exits(t, n.Command("publish", "jobs", body, "--when-full", "fail"), 3, "store", "0 messages published")
	exits(t, n.Command("publish", "jobs", body, "--full-timeout", "50ms"), 3, "store")
	exits(t, n.Command("publish", "jobs", body+body), 3)

	publisher := n.Command("publish", "jobs", body).Start(t)
	awaitText(t, publisher.Stderr, "blocked (store_full)")
	n.Sluice("consume", "jobs", "--count", "1")
	equal(t, publisher.Wait().Status, 0)
}

func TestDestroyingAsksFirst(t *testing.T) {
	n := oneNode(t)
	n.Sluice("publish", "jobs", "x", "--count", "2")
	n.Sluice("quota", "set", "api", "--rate", "1/s")
	for _, args := range [][]string{{"queue", "purge", "jobs"}, {"queue", "delete", "jobs"}, {"quota", "delete", "api"}} {
		exits(t, n.Command(args...), 1, "--force")
		exits(t, withInput(n.Command(args...), "n\n"), 1, "[y/N]")
	}
	equal(t, counts(t, n, "jobs").Ready, 2)

	contains(t, withInput(n.Command("queue", "purge", "jobs"), "y\n").Output(t), "2 messages")
	n.Sluice("queue", "delete", "jobs", "--force")
	n.Sluice("quota", "delete", "api", "--force")
	exits(t, n.Command("queue", "show", "jobs"), 1, "jobs")
	equal(t, n.Sluice("queue", "list", "--json")+n.Sluice("quota", "list", "--json"), "[]\n[]\n")
}

func TestAPausedQueueDeliversOnlyOnceResumed(t *testing.T) {
	n := oneNode(t)
	n.Sluice("publish", "jobs", "x")
	watch := n.Command("queue", "list", "--watch").Start(t)
	awaitText(t, watch.Stdout, "active")
	n.Sluice("queue", "pause", "jobs")
	awaitText(t, watch.Stdout, "paused")
	equal(t, watch.Terminate().Status, 0)

	equal(t, n.Sluice("consume", "jobs", "--idle", "200ms"), "")
	n.Sluice("queue", "resume", "jobs")
	equal(t, n.Sluice("consume", "jobs", "--count", "1"), "x\n")
}

func TestTablesShowControlCharactersAsText(t *testing.T) {
	n := oneNode(t)
	n.Sluice("publish", "jobs", "\x1b[2J\nrow", "--key", "a\tb")
	table := n.Sluice("queue", "peek", "jobs")
	contains(t, table, `\x1b[2J\nrow`, `a\tb`)
	equal(t, strings.Count(table, "\n"), 2)
}

func TestQuotasGrantRefuseAndTakePermitsBack(t *testing.T) {
	n := oneNode(t)
	n.Sluice("quota", "set", "user", "--rate", "2/30d", "--per", "key", "--override", "ann:rate=5/30d")
	n.Sluice("quota", "set", "db", "--algorithm", "concurrency", "--limit", "1")

	contains(t, n.Sluice("quota", "acquire", "user", "--key", "ann", "-n", "4"), "1 of 5")
	n.Sluice("quota", "acquire", "user", "--key", "bob", "--n", "2")
	exits(t, n.Command("quota", "acquire", "user", "--key", "bob"), 3, `"user"`)
	exits(t, n.Command("quota", "acquire", "nope"), 1, "nope")
	contains(t, n.Sluice("quota", "show", "user"), "ann: rate=5/30d", "bob")

	permit := strings.TrimPrefix(strings.TrimSpace(n.Sluice("quota", "acquire", "db")), "granted permit ")
	exits(t, n.Command("quota", "acquire", "db", "--wait", "20ms"), 3, `"db"`)
	n.Sluice("quota", "release", permit)
	n.Sluice("quota", "acquire", "db")
	contains(t, n.Sluice("quota", "list"), "algorithm=concurrency", "per=key")
}

func TestApplyIsAtomicAndExportReadsBack(t *testing.T) {
	n := oneNode(t)
	file := writeFile(t, "policy.yaml", "queues:\n  \"notify.>\": {max_attempts: 3, publish_quota: [api]}\nquotas:\n  api: {rate: 5/s}\n")
	before := n.Sluice("export")
	contains(t, n.Sluice("apply", file, "--dry-run"), "max_attempts", "nothing was changed")
	misspelt := writeFile(t, "bad.yaml", "usage: {store: 1GiB}\nqueues:\n  jobs: {max_atempts: 3}\n")
	exits(t, n.Command("apply", misspelt), 1, "bad.yaml", "line 3", "max_attempts")
	equal(t, n.Sluice("export"), before)

	n.Sluice("apply", file)
	n.Sluice("queue", "set", "notify.>", "--ordered", "--unset", "publish-quota")
	exported := n.Sluice("export")
	contains(t, exported, "max_attempts: 3", "ordered: true")
	equal(t, strings.Contains(exported, "publish_quota"), false)
	equal(t, withInput(n.Command("apply", "-"), exported).Output(t), "no change\n")

	n.Sluice("publish", "notify.eu", "x")
	contains(t, strings.Join(strings.Fields(n.Sluice("queue", "show", "notify.eu")), " "), "ready 1", "max_attempts 3")
}

func TestTheShellCompletesQueueNames(t *testing.T) {
	n := oneNode(t)
	n.Sluice("publish", "jobs", "x")
	contains(t, n.Sluice("completion", "bash"), "__start_sluice")
	contains(t, n.Sluice("__complete", "queue", "show", "j"), "jobs\n")
}

func TestEveryBenchAccountsForItsWorkAndCleansUp(t *testing.T) {
	t.Parallel()
	c := proc.Start(t, 3)
	policy := c.Sluice("export")
	bench := func(args string) map[string]float64 {
		return decode[map[string]float64](t, c.Sluice(strings.Fields("bench --json "+args)...))
	}
	positive := func(result map[string]float64, keys ...string) {
		t.Helper()
		for _, key := range keys {
			if result[key] <= 0 {
				t.Errorf("no %s in %v", key, result)
			}
		}
	}
	positive(bench("throughput --duration 200ms"), "msgs_per_sec")
	equal(t, bench("throughput --messages 1000 --size 128B --queues 10 --producers 6 --connections 2")["messages"], 1000)
	positive(bench("latency --duration 200ms"), "p50_ms", "p99_ms")
	positive(bench("quota --duration 200ms --callers 8"), "grants_per_sec")
	positive(bench("drain --messages 200 --consumers 10 --slow 1"), "seconds", "ideal_seconds")
	equal(t, bench("drain --messages 200 --consumers 10 --failing 10")["failing_messages"], 20)
	equal(t, c.Sluice("queue", "list", "--json"), "[]\n")
	equal(t, c.Sluice("export"), policy)

	contains(t, c.Sluice("bench", "throughput", "--consumers", "0", "--messages", "100"), "left in bench.")
	equal(t, decode[[]queueCounts](t, c.Sluice("queue", "list", "--json"))[0].Ready, 100)
}

func TestTheDeadLettersOfTheLongestNameAreReachedLikeAnyOthers(t *testing.T) {
	n, long := oneNode(t), strings.Repeat("n", 255)
	dead := long + ".dead"
	equal(t, n.Sluice("consume", dead, "--idle", "1ms"), "")
	n.Sluice("queue", "set", dead, "--prefetch", "7")
	expire := func() {
		n.Sluice("publish", long, "stale", "--ttl", "1ms")
		awaitCounts(t, n, dead, func(q queueCounts) bool { return q.Ready == 1 })
	}
	expire()
	contains(t, n.Sluice("queue", "peek", dead), "stale")
	contains(t, n.Sluice("queue", "redrive", dead, "--expired"), "1 message")
	equal(t, n.Sluice("consume", long, "--count", "1"), "stale\n")
	expire()
	contains(t, n.Sluice("queue", "purge", dead, "--force"), "1 message")
	contains(t, withInput(n.Command("user", "add", "root", "--admin", ">", "--consume", dead), "root's password").Output(t), "root")
}

func TestMetadataIsLimitedAndShown(t *testing.T) {
	n := oneNode(t)
	n.Sluice("usage", "set", "--metadata", "8KiB")
	publish := func(i int) proc.Command {
		return n.Command("publish", "jobs", "work", "--dedup-id", strings.Repeat(strconv.Itoa(i), 1000))
	}
	publish(0).Output(t)
	contains(t, n.Sluice("usage"), "metadata", "8.0 KiB", "queues", "dedup_ids", "quota_keys")
	contains(t, n.Sluice("explain", "jobs"), "metadata", "of 8.0 KiB")
	if m := decode[admin.Usage](t, n.Sluice("usage", "--json")).Metadata; m.Limit != 8<<10 || m.DedupIDs.Used < 1000 {
		t.Errorf("the meter is %+v", m)
	}
	for i := range 7 {
		publish(1 + i).Run(t)
	}
	exits(t, publish(9), 3, "metadata limit", "sluice usage set --metadata")
}
