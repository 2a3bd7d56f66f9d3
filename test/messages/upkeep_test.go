package messages

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestAMessageExpiresWhereverItStands(t *testing.T) {
	brief := client.TTL(2 * time.Second)
	for name, arrange := range map[string]func(fixture){
		"behind one that lives on": func(f fixture) {
			f.Publish("stays")
			f.Number(20, brief)
		},
		"behind one that came back": func(f fixture) {
			f.Publish("stays")
			holder := f.Dial(f.Cluster.Addr())
			go func() { _ = holder.Client.Consume(f.Ctx, f.Queue, f.Stall, client.Prefetch(0)) }()
			f.AwaitHolding(clustertest.Holding{Unacked: 1})
			f.Number(20, brief)
			holder.Client.Close()
		},
		"among the delayed": func(f fixture) {
			f.Publish("stays")
			f.Number(20, brief, client.Delay(time.Hour))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, func(f fixture) {
				arrange(f)
				time.Sleep(3 * time.Second)
				testkit.Equal(f, "expired", f.Info().Expired, 20)
				f.expect("stays")
				testkit.Equal(f, "dead letters", f.At(".dead").Info().Ready, 20)
			})
		})
	}
}

func TestExpiredMessagesCanBeDropped(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`on_expiry: drop`)
		f.Number(3, client.TTL(time.Second))
		time.Sleep(2 * time.Second)
		testkit.Equal(f, "expired, dead and stored", fmt.Sprint(f.Info().Expired, f.At(".dead").Info().Ready, f.Usage().Store.Used), "3 0 0")
	})
}

func TestOnlyAnIdleQueueIsDeleted(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		names := func() (all []string) {
			for _, q := range clustertest.Get[[]admin.QueueInfo](f.Fixture, "/v1/queues") {
				all = append(all, q.Name)
			}
			return all
		}
		used := f.on("r.used")
		for _, name := range []string{"r.idle", "r.used", "r.paused", "other"} {
			f.on(name).Publish("once", client.DedupID("1"))
			f.on(name).Drain(1)
		}
		f.on("r.paused").Manage(http.MethodPost, "/pause")
		f.on("r.full").Publish("later", client.Delay(time.Hour))
		f.on("r.read").Consume(clustertest.Ack)
		f.Set(`queues: {"r.>": {delete_after_idle: 1m}}`)
		time.Sleep(40 * time.Second)
		used.Publish("again")
		used.Drain(1)
		time.Sleep(30 * time.Second)
		testkit.Equal(f, "the queues", fmt.Sprint(names()), "[other r.full r.paused r.read r.used]")
		time.Sleep(35 * time.Second)
		f.on("r.idle").Publish("a repeat, which its deletion must not let in", client.DedupID("1"))
		testkit.Equal(f, "the queues", fmt.Sprint(names()), "[other r.full r.paused r.read]")
	})
}
