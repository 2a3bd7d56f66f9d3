package messages

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestARedriveTakesWhatIsChosenAndLeavesTheExpired(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Set(`queues: {pay: {dead_letter: DLQ}, quotes: {dead_letter: DLQ}}`)
		pay, quotes, dead := f.on("pay"), f.on("quotes"), f.on("DLQ")
		pay.Publish("p1")
		p2 := pay.Publish("p2")
		pay.kill(2)
		quotes.Publish("stale", client.TTL(time.Second))
		dead.Publish("direct")
		time.Sleep(2 * time.Second)

		dead.expect("p1 p2", "origin", "pay")
		dead.change(counts{done: 1}, "redrive", "id", id(p2))
		pay.expect("p2")
		dead.change(counts{done: 1, expired: 1, direct: 1}, "redrive")
		dead.change(counts{expired: 1}, "move", "to", "quotes", "origin", "quotes")
		quotes.expect("")
		dead.change(counts{done: 1, direct: 1}, "redrive", "expired", "true")
		quotes.expect("stale")
	})
}

func TestARedriveEndsThoughItsMessagesDieAgain(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		const n = 5000
		f.Number(n)
		f.Consume(func(context.Context, *client.Message) error { return client.Hopeless(errors.New("still broken")) }, client.Concurrency(64))
		dead := f.on("q.dead")
		dead.AwaitHolding(clustertest.Holding{Ready: n})
		info, err := dead.try("redrive")
		f.Must(err)
		testkit.Equal(f, "the redrive", countsOf(&info), counts{done: n})
	})
}

func TestARedriveOfARetryQueueEndsThoughItsMessagesFailAgain(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		const n = 5000
		f.Configure(`retry_queue: r, backoff: 1m, max_backoff: 2m`)
		f.Number(n)
		f.Consume(func(context.Context, *client.Message) error { return errors.New("still broken") }, client.Concurrency(64))
		retries := f.on("r")
		retries.AwaitHolding(clustertest.Holding{Delayed: n})
		time.Sleep(20 * time.Second) // more than the jitter, so that those which come back are due last
		info, err := retries.try("redrive")
		f.Must(err)
		testkit.Equal(f, "the redrive", countsOf(&info), counts{done: n})
	})
}

func TestAMoveKeepsOrderAndTimesAndStopsAtALimit(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Number(5, client.Key("a"), client.TTL(time.Hour))
		f.Publish("other", client.Key("b"))
		later := f.Publish("later", client.Key("a"), client.Delay(time.Minute))
		due := f.show(later)[0].Due
		f.change(counts{done: 6}, "move", "to", "r", "key", "a")
		r := f.on("r")
		r.expect("0 1 2 3 4 later")
		testkit.Equal(f, "its due time", f.show(later)[0].Due, due)
		testkit.Equal(f, "whether it still expires", r.peek()[0].Expires.IsZero(), false)

		f.on("small").Configure(`store_limit: 200B`)
		_, err := r.try("move", "to", "small")
		testkit.ErrorIs(f, err, client.ErrFull)
		f.on("small").expect("0 1 2")
		r.expect("3 4 later")
	})
}

func TestAPurgedMessageIsNoOriginalToRepeat(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		for _, remove := range []func(uint64){
			func(uint64) { f.Purge() },
			func(uint64) { f.Manage(http.MethodDelete, "") },
			func(n uint64) { f.change(counts{done: 1}, "purge", "id", id(n)) },
		} {
			first := f.Publish("order", client.DedupID("1"))
			remove(first)
			second := f.Publish("order", client.DedupID("1"))
			if again := f.Publish("order", client.DedupID("1")); second == first || again != second {
				f.Errorf("the ids are %d, %d and %d", first, second, again)
			}
			f.expect("order")
		}
	})
}

func TestAPurgeEndsDedupIDsOfAnyWindow(t *testing.T) {
	shorten := func(f fixture) { f.Configure(`dedup_window: 1s`) }
	for name, remove := range map[string]func(fixture, uint64){
		"shortened, whole":   func(f fixture, _ uint64) { shorten(f); f.Purge() },
		"shortened, deleted": func(f fixture, _ uint64) { shorten(f); f.Manage(http.MethodDelete, "") },
		"shortened, by id":   func(f fixture, n uint64) { shorten(f); f.change(counts{done: 1}, "purge", "id", id(n)) },
		"moved": func(f fixture, n uint64) {
			shorten(f.on("r"))
			f.change(counts{done: 1}, "move", "to", "r")
			f.on("r").change(counts{done: 1}, "purge", "id", id(n))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(f fixture) {
				f.Configure(`dedup_window: 1h`)
				remove(f, f.Publish("order", client.DedupID("1")))
				time.Sleep(10 * time.Second)
				f.Publish("order", client.DedupID("1"))
				f.expect("order")
			})
		})
	}
}

func TestAPurgeMissesNoMessageThatConsumersKeepGivingBack(t *testing.T) {
	f := fixture{clustertest.OnSockets(t)}
	f.Configure(`max_attempts: 0, backoff: 1ms, max_backoff: 5ms`)
	const n = 20_000
	f.PublishEach(n, func(i int) *client.Confirm {
		return f.Begin(nil, client.Key(strconv.Itoa(i%50)), client.Header("odd", strconv.Itoa(i%2)))
	})
	stop := f.Via(1).Consume(func(context.Context, *client.Message) error { return errors.New("down") }, client.Concurrency(16), client.Prefetch(100))
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Failed > 1000 })
	info, err := f.try("purge", "where", "odd = 1")
	f.Must(err)
	stop()
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Delayed+q.Unacked == 0 })
	left, err := f.try("purge", "where", "odd = 1", "dry_run", "true")
	f.Must(err)
	if info.Done+left.Matched != n/2 || left.Matched > info.Held {
		t.Errorf("%d were purged and %d reported as held, and %d are left", info.Done, info.Held, left.Matched)
	}
}

func TestAnOperationOutlivesItsLeader(t *testing.T) {
	f := fixture{clustertest.OnSockets(t)}
	n := testkit.Size(30_000, 100_000)
	f.PublishEach(n, func(i int) *client.Confirm { return f.Begin([]byte(strconv.Itoa(i)), client.Header("x", "y")) })
	query := []string{"to", "r", "where", "x = 'y'", "limit", strconv.Itoa(n - 10), "operation", "mine"}
	leader := f.Cluster.Leader()
	via := fixture{f.Dial(leader.Addr())}
	var info admin.OperationInfo
	for info.Done == 0 {
		var err error
		info, err = via.try("move", append(query, "wait", "0s")...)
		f.Must(err)
	}
	leader.Kill()
	if !info.Running() {
		t.Fatalf("it ended before the leader did: %+v", info)
	}
	testkit.Eventually(f, func() (err error) {
		info, err = f.try("move", query...)
		return err
	})
	testkit.Equal(f, "moved", info.Done, int64(n-10))
	f.AwaitHolding(clustertest.Holding{Ready: 10})
	for i, m := range f.On("r").Take(n - 10) {
		testkit.Equal(f, "a moved message", string(m.Body), strconv.Itoa(i))
	}
}
