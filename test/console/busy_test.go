//go:build browser

package console

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/sluicetest"
)

var busyFor = flag.Duration("busy-for", 0, "let the busy cluster run this long first, for fuller charts")

const shopPolicy = `
usage: {store: 512MiB, temp: 64MiB}
quotas:
  merchant: {algorithm: sliding-window, rate: 12/s, per: key, overrides: {shop-0: {rate: 30/s}}}
  database: {algorithm: concurrency, limit: 20}
  payments: {algorithm: breaker}
queues:
  webhooks: {max_attempts: 2}
  emails: {store_limit: 256MiB}
`

// runShop keeps three queues going: one well, one short of consumers and one failing.
func (s *site) runShop() {
	ctx, began := s.Context(), time.Now()
	var running sync.WaitGroup
	s.Cleanup(running.Wait)
	web := s.cluster.Dial(client.Name("web"))
	repeat := func(perSecond float64, do func(n int, key string)) {
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				do(n, fmt.Sprint("shop-", n*n%12%7))
				swell := 1 + 0.4*math.Sin(time.Since(began).Seconds()/9)
				time.Sleep(time.Duration(float64(time.Second) / perSecond / swell))
			}
		})
	}
	for queue, perSecond := range map[string]float64{"emails": 100, "orders": 120, "webhooks": 8} {
		repeat(perSecond, func(n int, key string) {
			body := fmt.Appendf(nil, `{"order": %d, "to": "ann@example.com", "note": "%4000s"}`, n, "")
			_, _ = web.PublishAsync(ctx, queue, body, client.Key(key), client.Header("type", "receipt")) // the pages show whether it went
		})
	}
	repeat(90, func(_ int, key string) { _, _ = web.TryAcquire(ctx, "merchant", 1, client.QuotaKey(key)) })

	consume := func(node int, name, queue string, workers int, work time.Duration, result error) {
		c := s.cluster.Nodes()[node].Dial(client.Name(name), client.OnError(func(error) {}))
		running.Go(func() {
			_ = c.Consume(ctx, queue, func(context.Context, *client.Message) error { time.Sleep(work); return result }, client.Concurrency(workers))
		})
	}
	consume(0, "mailer-1", "emails", 4, 240*time.Millisecond, nil)
	consume(1, "mailer-2", "emails", 4, 260*time.Millisecond, nil)
	consume(2, "billing", "orders", 16, 20*time.Millisecond, nil)
	consume(2, "hooks", "webhooks", 2, 30*time.Millisecond, errors.New("502 Bad Gateway"))
}

func TestABusyClusterShowsItsTroublesAndItsCharts(t *testing.T) {
	t.Parallel()
	s := newSiteOnSockets(t, sluicetest.Nodes(3), sluicetest.Policy(shopPolicy))
	s.runShop()
	time.Sleep(*busyFor)
	s.await("/console/queue?name=emails", "too_few_consumers")
	b := s.open()
	b.look("overview", "/")
	b.awaitText("#attention", "Too few consumers")
	b.awaitText("#attention", "502 Bad Gateway")
	b.look("queues", "/console/queues")
	b.look("quotas", "/console/quotas")
	b.look("quota", "/console/quota?name=merchant")
	b.awaitText("#keys", "shop-0")
	b.look("messages", "/console/queue/messages?name=webhooks.dead")
	b.press(".message a")
	b.awaitText(".copy", "502 Bad Gateway")
	b.shoot("message")

	b.look("queue", "/console/queue?name=emails") // docs/console.png is the top of this, in light
	b.awaitText("#consumers", "mailer-2")
	if rises := b.evaluate(`document.querySelector("#depth polyline").getBBox().height > 10`); rises != "true" {
		t.Error("the depth of a growing queue is drawn flat")
	}
	b.prefer("dark")
	b.shoot("queue-wide-dark")
}
