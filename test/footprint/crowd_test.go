package footprint

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// BenchmarkAThousandProducers floods a store until all its producers are blocked, and keeps
// them at the limit while a consumer takes everything.
func BenchmarkAThousandProducers(b *testing.B) {
	for _, size := range []int{kib, 256 * kib} {
		b.Run(fmt.Sprintf("size=%dKiB", size/kib), func(b *testing.B) {
			measure(b, func(r *rig) {
				store := scaled(256 * mib)
				messages := 2 * store / size
				r.Sluice("usage", "set", "--store", strconv.Itoa(store))
				producers := r.startPublishing(load{messages: messages, size: size, producers: scaled(1000), address: to("flood")})
				r.untilStoreHolds(int64(store - 2*size))
				time.Sleep(3 * time.Second)
				b.ReportMetric(r.drain("flood", messages), "drained/s")
				testkit.Must(r.b, producers.Wait())
			})
		})
	}
}

// BenchmarkTenThousandQueues fills them all, crashes the cluster, and drains them all at once.
func BenchmarkTenThousandQueues(b *testing.B) {
	const each = 100
	queues := scaled(10_000)
	name := func(i int) string { return "many." + strconv.Itoa(i%queues) }
	measure(b, func(r *rig) {
		r.publish(load{messages: queues * each, size: kib, producers: 4, address: func(i int) (string, []client.PublishOption) {
			return name(i), nil
		}})
		r.firstDeliveryAfterCrash(name(0))
		clients := []*client.Client{r.dial(0), r.dial(1), r.dial(2)}
		consumers, ctx := errgroup.WithContext(b.Context())
		for i := 1; i < queues; i++ {
			consumers.Go(func() error { return clients[i%len(clients)].Consume(ctx, name(i), ack, client.MaxMessages(each)) })
		}
		testkit.Must(r.b, consumers.Wait())
	})
}

// BenchmarkAThousandSubscriptions leaves ten million references to ten thousand bodies.
func BenchmarkAThousandSubscriptions(b *testing.B) {
	measure(b, func(r *rig) {
		c := r.dial(0)
		for i := range 1000 {
			ctx, leave := context.WithCancel(b.Context())
			testkit.Must(r.b, c.Consume(ctx, "news", ack, client.Durable("reader"+strconv.Itoa(i)), client.OnReady(leave)))
			leave()
		}
		r.publish(load{messages: scaled(10_000), size: 128, producers: 3, address: to("news", client.Topic())})
	})
}

// BenchmarkAHundredStalledSubscribers publishes past subscribers whose handlers never return.
func BenchmarkAHundredStalledSubscribers(b *testing.B) {
	measure(b, func(r *rig) {
		stall := func(context.Context, *client.Message) error {
			<-b.Context().Done()
			return nil
		}
		for i := range 100 {
			c, ready := r.dial(i), make(chan struct{})
			consumeMeanwhile(b, c, "news", stall, client.Topic(), client.OnReady(func() { close(ready) }))
			<-ready
		}
		r.publish(load{messages: scaled(40_000), size: 128, producers: 3, address: to("news", client.Topic())})
	})
}
