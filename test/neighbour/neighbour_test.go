package neighbour

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

const (
	neighbourQueue = "neighbour"
	sendEvery      = 10 * time.Millisecond
	// minSamples gives the shortest row a 99th percentile that is not simply its longest wait.
	minSamples = 200
)

// neighbour publishes to a queue of its own on one node, and consumes it on another.
type neighbour struct {
	rig     *rig
	began   time.Time
	stop    chan struct{}
	sending sync.WaitGroup

	mu sync.Mutex
	// waits has, for each message, the time from when it was due to the later of its confirm and its delivery.
	waits     []time.Duration
	delivered map[int]bool
}

func (r *rig) startNeighbour() *neighbour {
	n := &neighbour{rig: r, stop: make(chan struct{}), delivered: map[int]bool{}}
	producer := r.dial(0)
	r.consume(r.dial(1), neighbourQueue, n.receive)
	n.began = time.Now()
	n.sending.Go(func() {
		for i := 0; testkit.Sleep(r.ctx, time.Until(n.due(i))) == nil; i++ {
			select {
			case <-n.stop:
				if i >= minSamples {
					return
				}
			default:
			}
			n.send(producer, i)
		}
	})
	return n
}

func (n *neighbour) due(i int) time.Time { return n.began.Add(time.Duration(i) * sendEvery) }

func (n *neighbour) send(producer *client.Client, i int) {
	n.mu.Lock()
	n.waits = append(n.waits, 0)
	n.mu.Unlock()
	n.sending.Go(func() {
		body := make([]byte, 128)
		if n.rig.large && i%10 == 0 {
			body = make([]byte, 200_000)
		}
		_, err := producer.Publish(n.rig.ctx, neighbourQueue, body, client.Header("number", strconv.Itoa(i)))
		if err != nil && n.rig.ctx.Err() == nil {
			n.rig.failOnce("the neighbour's publish failed: %v", err)
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.waits[i] = max(n.waits[i], time.Since(n.due(i)))
		n.delivered[i] = n.delivered[i] || err != nil // none is to be waited for
	})
}

func (n *neighbour) receive(_ context.Context, m *client.Message) error {
	i, err := strconv.Atoi(m.Headers["number"])
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil && !n.delivered[i] {
		n.waits[i], n.delivered[i] = max(n.waits[i], time.Since(n.due(i))), true
	}
	return err
}

// finish waits for every message that was sent.
func (n *neighbour) finish() (p99, longest time.Duration) {
	close(n.stop)
	n.sending.Wait()
	testkit.Until(n.rig.b, "the neighbour has all its messages", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		for i := range n.waits {
			if !n.delivered[i] {
				return false
			}
		}
		return true
	})
	n.mu.Lock()
	defer n.mu.Unlock()
	sorted := slices.Sorted(slices.Values(n.waits))
	return sorted[(len(sorted)-1)*99/100], sorted[len(sorted)-1]
}
