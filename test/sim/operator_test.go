//go:build faults

package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/test/history"
)

// moves has operations take messages from a queue whose consumer keeps failing them, to one that keeps its acks.
func moves() feature {
	return feature{
		name: "moves", every: time.Second,
		queues: []string{"parked: {key_header: tenant, key_limit: 1MiB}", "collected: {keep_acked: 2s}"},
		setUp: func(_ context.Context, u *user) error {
			u.read(reader{from: "parked", handle: u.failing(2, errFlaky, client.Snooze(briefFault))}, reader{from: "collected"})
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			filter := pick(u.dice, []string{"key=1", "where=tenant+%3D+'a'", "state=delayed", "limit=2"})
			return cmp.Or(u.burst(ctx, "parked", client.Header("tenant", "a"), client.Delay(upTo(u.dice, briefFault))),
				u.do(ctx, http.MethodPost, "/v1/queues/parked/move?to=collected&"+filter, ""))
		},
	}
}

// pausedKeys must keep each key's order.
func pausedKeys() feature {
	const path = "/v1/queues/tenants/%s?key=%d"
	return feature{
		name: "paused keys", every: time.Second, setUp: reading("tenants"),
		queues: []string{"tenants: {ordered: true}"}, promises: history.Promises{"tenants": {Ordered: true}},
		round: func(ctx context.Context, u *user) error {
			return cmp.Or(u.burst(ctx, "tenants"), u.do(ctx, http.MethodPost, fmt.Sprintf(path, pick(u.dice, []string{"pause", "resume"}), u.dice.IntN(3)), ""))
		},
		windUp: func(ctx context.Context, u *user) (err error) {
			for key := range 3 {
				err = cmp.Or(err, u.do(ctx, http.MethodPost, fmt.Sprintf(path, "resume", key), ""))
			}
			return err
		},
	}
}

// schedules must give each occurrence one message, however often that is delivered.
func schedules() feature {
	var ids sync.Map
	return feature{
		name: "schedules",
		setUp: func(ctx context.Context, u *user) error {
			c, team := u.anyClient(), u.load.readers
			team.Go(func() {
				_ = c.Consume(team.ctx, "ticks", func(_ context.Context, m *client.Message) error {
					if first, _ := ids.LoadOrStore(m.Headers["scheduled_at"], m.ID); first != m.ID {
						u.Notice(history.StoredTwice, "the occurrence at %s has the messages %d and %d", m.Headers["scheduled_at"], first, m.ID)
					}
					return nil
				})
			})
			return u.do(ctx, http.MethodPatch, "/v1/policy", `{"set": {"schedules": {"tick": {"every": "1s", "queue": "ticks"}}}}`)
		},
		windUp: func(ctx context.Context, u *user) error {
			err := u.do(ctx, http.MethodPatch, "/v1/policy", `{"delete_schedules": ["tick"]}`)
			if errors.Is(err, client.ErrBadRequest) { // an earlier try has deleted it
				return nil
			}
			return err
		},
	}
}
