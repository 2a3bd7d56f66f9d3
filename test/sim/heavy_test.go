//go:build faults

package sim

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/test/history"
)

// These features ask for more than one entry may do, or than an int64 holds.

// hoard has a consumer die holding tens of thousands of messages.
func hoard() feature {
	const count = 55_000
	return feature{
		name: "hoard", oneSeedIn: 100, every: time.Second, queues: []string{"hoard: {prefetch: 10000, ack_timeout: 0}"},
		setUp: func(ctx context.Context, u *user) error {
			return u.pipeline(ctx, count, "hoard", func() string { return "all" })
		},
		round:  func(ctx context.Context, u *user) error { return u.dieHolding(ctx, "hoard", count, longestFault) },
		windUp: reading("hoard"),
	}
}

// wideTopic commits hundreds of messages to hundreds of subscriptions. The first and the last are read,
// and the others counted.
func wideTopic() feature {
	const subscriptions, messages = 250, 300
	name := func(i int) string { return fmt.Sprint("s", i) }
	return feature{
		name: "wide topic", oneSeedIn: 50, every: time.Second,
		promises: history.Promises{"wide": {Subscriptions: []string{name(0), name(subscriptions - 1)}, Ordered: true}},
		setUp: func(ctx context.Context, u *user) (err error) {
			for i := range subscriptions {
				err = cmp.Or(err, u.subscribe(ctx, name(i), "wide"))
			}
			return err
		},
		round: func(ctx context.Context, u *user) error {
			tokens, tx := make([]history.Token, messages), u.client.Begin()
			for i := range tokens {
				tokens[i] = u.NewToken("wide", "tx")
				tx.Publish("wide", u.Body(tokens[i]), client.Topic())
			}
			err := tx.Commit(ctx)
			for _, t := range tokens {
				u.Published(t, 0, err)
			}
			return err
		},
		windUp: func(ctx context.Context, u *user) error {
			var queues []admin.QueueInfo
			err := u.get("/v1/queues", &queues)
			sizes := map[int64]int{}
			for _, q := range queues {
				if strings.HasSuffix(q.Name, "@wide") {
					sizes[q.Held()]++
				}
			}
			for size := range sizes {
				if len(sizes) > 1 || size%messages != 0 {
					u.Notice(history.NotAtomic, "the subscriptions, by how many messages they hold: %v", sizes)
				}
			}
			for i := 1; i < subscriptions-1 && err == nil; i++ {
				err = u.do(ctx, http.MethodDelete, "/v1/queues/"+name(i)+"@wide", "")
			}
			if err == nil {
				u.read(durable(name(0), "wide"), durable(name(subscriptions-1), "wide"))
			}
			return err
		},
	}
}

// farRefill has a message wait for a quota that refills in 282 years. From the fake year 2000, that is past the end of time.
func farRefill() feature {
	f := rationed("far", "{rate: 10/d, burst: 1MiB, cost: bytes, per: key}", 1)
	f.name, f.oneSeedIn, f.every, f.promises = "far refill", 25, time.Second, history.Promises{"far": {Padding: 1_040_000}}
	f.round = func(ctx context.Context, u *user) error {
		return u.pipeline(ctx, 2, "far", func() string { return "one" })
	}
	return f
}
