//go:build faults

package sim

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit/stomptest"
	"github.com/sluicemq/sluice/test/history"
)

const stompPort = 17405

// scheduler has jobs that repeat a few times, sent over STOMP. Each occurrence is stored once, whoever leads.
func scheduler() feature {
	const repeats = 2
	var sent atomic.Int64
	var mu sync.Mutex
	occurrences := map[string]map[uint64]bool{}
	return feature{
		name: "scheduler", every: 2 * time.Second,
		setUp: func(_ context.Context, u *user) error {
			c, team := u.anyClient(), u.load.readers
			team.Go(func() {
				_ = c.Consume(team.ctx, "repeats", func(_ context.Context, m *client.Message) error {
					mu.Lock()
					defer mu.Unlock()
					job := string(m.Body)
					if occurrences[job] == nil {
						occurrences[job] = map[uint64]bool{}
					}
					if occurrences[job][m.ID] = true; len(occurrences[job]) > 1+repeats {
						u.Notice(history.StoredTwice, "job %s has the messages %v", job, occurrences[job])
					}
					return nil
				})
			})
			return nil
		},
		round: func(ctx context.Context, u *user) error {
			m := pick(u.dice, u.members())
			socket, err := u.dialer(m.addr)(ctx, "tcp", netip.AddrPortFrom(m.addr, stompPort).String())
			if err != nil {
				return err
			}
			defer socket.Close()
			conn, err := stomptest.Connect(socket, briefFault)
			if err != nil {
				return err
			}
			return conn.Do("SEND", fmt.Sprint(sent.Add(1)), "destination:/queue/repeats", "persistent:true",
				"AMQ_SCHEDULED_PERIOD:200", fmt.Sprint("AMQ_SCHEDULED_REPEAT:", repeats))
		},
	}
}
