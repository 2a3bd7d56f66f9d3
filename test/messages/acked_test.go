package messages

import (
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestAckedMessagesAreKeptAndReplayed(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`keep_acked: 24h`)
		f.Publish("old", client.Key("a"))
		f.Drain(1)
		time.Sleep(time.Minute)
		f.Publish("new", client.Key("a"))
		f.Publish("quote", client.Key("b"), client.TTL(5*time.Second))
		f.Dial(f.Cluster.Addr(), client.Name("mailer")).Drain(2)
		acked := time.Now()
		time.Sleep(10 * time.Second)

		f.expect("")
		f.expect("old new quote", "state", "acked")
		f.expect("new", "state", "acked", "key", "a", "since", "30s")
		if m := f.peek("state", "acked", "key", "b")[0]; !strings.Contains(m.AckedBy, "mailer") || m.Acked.Sub(acked).Abs() > time.Second {
			f.Errorf("acked by %q at %v", m.AckedBy, m.Acked)
		}
		testkit.Equal(f, "the store", f.Usage().Store.Used, 0)

		f.change(counts{done: 1, expired: 1}, "replay", "since", "30s")
		testkit.Equal(f, "the replay", f.take(1), "new")
		f.change(counts{forgotten: 2}, "purge", "key", "a")
		f.expect("quote", "state", "acked")

		f.Configure(`keep_acked: 5s`)
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Kept == 0 })
		testkit.Equal(f, "the kept bytes", f.Usage().Acked, 0)
	})
}

func TestAReplayEndsThoughItsMessagesAreAckedAgain(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		const n = 5000
		f.Configure(`keep_acked: 1h`)
		f.Number(n)
		f.Consume(clustertest.Ack)
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Kept == n })
		info, err := f.try("replay")
		f.Must(err)
		testkit.Equal(f, "the replay", countsOf(&info), counts{done: n})
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Kept == n && q.Acked == 2*n })
	})
}

func TestAckedMessagesGiveWayToLiveOnes(t *testing.T) {
	for name, limit := range map[string]string{"the store": `usage: {store: 1MiB}`, "the queue": `queues: {q: {store_limit: 1MiB}}`} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(f fixture) {
				f.Set(limit)
				f.Configure(`keep_acked: 24h`)
				const fits = 1 << 20 / (1024 + 64)
				fill := func() {
					f.PublishEach(fits, func(int) *client.Confirm { return f.Begin(make([]byte, 1024), client.FailWhenFull()) })
				}
				for range 2 {
					fill()
					f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Kept == 0 && q.Ready == fits })
					f.Drain(fits)
					if kept := f.Info().Kept; kept < fits/2 {
						f.Errorf("only %d are kept, with nothing live", kept)
					}
				}
				f.recount()
			})
		})
	}
}

func TestEachSubscriptionKeepsAndReplaysItsOwnCopy(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		news, a, b := f.on("news"), f.on("a@news"), f.on("b@news")
		news.Configure(`keep_acked: 1h`)
		for _, name := range []string{"a", "b"} {
			news.Consume(clustertest.Ack, client.Durable(name))()
		}
		n := news.Publish("hello", client.Topic())
		news.Take(1, client.Durable("a"))
		testkit.Equal(f, "the copies", f.where(n), "*kept@news acked a@news acked b@news ready no_consumers")
		b.change(counts{done: 1}, "purge", "id", id(n))
		f.on("*kept@news").change(counts{forgotten: 1}, "purge", "id", id(n))
		testkit.Equal(f, "the store", f.Usage().Store.Used, 0)
		a.change(counts{done: 1}, "replay")
		a.expect("hello")
		testkit.Equal(f, "the kept bytes", f.Usage().Acked, 0)
	})
}
