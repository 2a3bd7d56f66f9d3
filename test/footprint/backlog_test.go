package footprint

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

func BenchmarkAMillionOf1KiB(b *testing.B) { backlog(b, scaled(1_000_000), kib) }

func BenchmarkTenMillionOf128B(b *testing.B) { backlog(b, scaled(10_000_000), 128) }

// backlog fills a queue, crashes the cluster and drains the queue.
func backlog(b *testing.B, messages, size int) {
	measure(b, func(r *rig) {
		r.publish(load{messages: messages, size: size, producers: 3, address: to("backlog")})
		b.ReportMetric(r.largestDir(), "full-disk-MiB")
		r.firstDeliveryAfterCrash("backlog")
		r.drain("backlog", messages-1)
		r.diskAfterAMinute()
	})
}

func BenchmarkAMillionDelayed(b *testing.B) {
	messages := scaled(1_000_000)
	measure(b, func(r *rig) {
		r.publish(load{messages: messages, size: 128, producers: 3, address: to("later", client.Delay(time.Hour))})
		r.publish(load{messages: 1, producers: 1, address: to("later")})
		r.firstDeliveryAfterCrash("later")
		var later admin.QueueInfo
		testkit.Must(r.b, r.Nodes[0].Get("/v1/queues/later", &later))
		if later.Delayed != int64(messages) {
			b.Errorf("%d are still delayed; want all %d", later.Delayed, messages)
		}
	})
}

func BenchmarkThreeMillionKeysAndDedupIDs(b *testing.B) {
	messages := scaled(3_000_000)
	measure(b, func(r *rig) {
		r.Sluice("queue", "set", "once", "--dedup-window", "30s")
		r.publish(load{messages: messages, size: 128, producers: 3, address: func(i int) (string, []client.PublishOption) {
			return "once", []client.PublishOption{client.Key(scattered(i)), client.DedupID(scattered(i))}
		}})
		r.drain("once", messages)
		r.diskAfterAMinute()
	})
}

// BenchmarkDispatch drains the same backlog, spread over more and more keys.
func BenchmarkDispatch(b *testing.B) {
	messages := scaled(1_000_000)
	for _, keys := range []int{1, 100_000, 1_000_000} {
		b.Run(fmt.Sprint("keys=", keys), func(b *testing.B) {
			measure(b, func(r *rig) {
				r.publish(load{messages: messages, size: 128, producers: 3, address: func(i int) (string, []client.PublishOption) {
					return "keyed", []client.PublishOption{client.Key(scattered(i % scaled(keys)))}
				}})
				b.ReportMetric(r.drain("keyed", messages), "drained/s")
			})
		})
	}
}

// scattered gives each number a name of its own, in no order, as hashes and UUIDs are.
func scattered(i int) string {
	const oddMultiplier = 0x9E3779B97F4A7C15
	return strconv.FormatUint(uint64(i)*oddMultiplier, 16)
}

// BenchmarkStragglers passes 1 GiB through a 100 MiB store. One message in 10,000 stays
// behind: unacked, delayed or dead.
func BenchmarkStragglers(b *testing.B) {
	const every = 10_000
	messages := scaled(1 << 20)
	measure(b, func(r *rig) {
		r.Sluice("usage", "set", "--store", strconv.Itoa(scaled(100*mib)))
		r.Sluice("queue", "set", "stream", "--ack-timeout", "0")
		work := r.startPublishing(load{messages: messages, size: kib, producers: 3, address: to("stream")})
		consumer := r.dial(0)
		consumeMeanwhile(b, consumer, "stream", func(_ context.Context, m *client.Message) error {
			switch m.ID % (3 * every) {
			case 0:
			case every:
				return client.Snooze(time.Hour)
			case 2 * every:
				return client.Hopeless(errors.New("a straggler"))
			default:
				m.Ack()
			}
			return nil
		}, client.ManualAck(), client.Concurrency(8))

		published := make(chan error, 1)
		go func() { published <- work.Wait() }()
		var peak float64
		for len(published) == 0 {
			time.Sleep(time.Second)
			peak = max(peak, r.largestDir())
		}
		testkit.Must(r.b, <-published)
		b.ReportMetric(peak, "peak-disk-MiB")
		testkit.Eventually(b, func() error {
			var stream admin.QueueInfo
			if err := r.Nodes[0].Get("/v1/queues/stream", &stream); err != nil || stream.Acked != int64(messages-messages/every) {
				return errors.Join(err, fmt.Errorf("%d are acked", stream.Acked))
			}
			return nil
		})
		r.diskAfterAMinute()
	})
}
