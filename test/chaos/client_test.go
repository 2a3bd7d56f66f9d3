//go:build faults

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/test/history"
)

// produce pipelines a few publishes to each queue. The client resends them as it must.
func (l *load) produce(ctx context.Context, c *client.Client, name string) {
	var answers sync.WaitGroup
	defer answers.Wait()
	for _, queue := range []string{workQueue, orderedQueue, backlogQueue, cappedQueue, inputQueue} {
		for range rand.IntN(4) {
			t := l.NewToken(queue, fmt.Sprint(name, "/", rand.IntN(4)))
			options := []client.PublishOption{client.Key(t.Stream), client.TTL(24 * time.Hour)}
			if queue == workQueue {
				options = append(options, client.Priority(rand.IntN(10)), client.Delay(rand.N(briefFault)*time.Duration(rand.IntN(2))))
			}
			confirm, err := c.PublishAsync(ctx, queue, l.Body(t), options...)
			if err != nil {
				l.Published(t, 0, err)
				continue
			}
			answers.Go(func() {
				id, err := confirm.Wait(ctx)
				l.Published(t, id, err)
			})
		}
	}
}

// post publishes over HTTP. Such a publish has no producer to number it, so only the
// numbering of a node's batches keeps it from being stored twice.
func (l *load) post(ctx context.Context, _ *client.Client, name string) {
	t := l.NewToken(backlogQueue, name+"/http")
	var answer struct{ ID uint64 }
	err := call(ctx, l.nodes[rand.IntN(len(l.nodes))], http.MethodPost, "/v1/queues/"+t.Destination+"/messages", l.Body(t), &answer)
	if errors.Is(err, syscall.ECONNREFUSED) { // it was never sent
		l.Unsent(t)
		return
	}
	l.Published(t, answer.ID, err)
}

// spend asks for a unit under one of the latest keys, of which some are used up, and then
// holds a permit for a moment.
func (l *load) spend(ctx context.Context, c *client.Client, _ string) {
	key, asked := fmt.Sprint(l.quotaCalls.Add(1)/(2*history.UnitsPerKey)+rand.Int64N(8)), time.Now()
	grant, err := c.TryAcquire(ctx, "units", 1, client.QuotaKey(key))
	l.Acquired(key, asked, grant, err)
	if permit, err := c.Hold(ctx, "pool", 1, client.MaxWait(briefFault)); err == nil {
		permit.Release(nil)
	}
}

// consume reads every queue but the backlog.
func (l *load) consume(ctx context.Context, c *client.Client) {
	const handlers = 16
	var consumers sync.WaitGroup
	for _, queue := range []string{workQueue, orderedQueue, cappedQueue} {
		consumers.Go(func() { l.read(ctx, c, queue, handlers) })
	}
	// An error says that some last ack is not confirmed, which the history has.
	_ = c.Consume(ctx, inputQueue, func(_ context.Context, m *client.Message) error { return l.transact(c, m) },
		client.ManualAck(), client.Concurrency(handlers))
	consumers.Wait()
}

var errFlaky = errors.New("a handler fails now and then")

func (l *load) read(ctx context.Context, c *client.Client, queue string, handlers int) {
	var acks sync.WaitGroup
	defer acks.Wait()
	_ = c.Consume(ctx, queue, func(_ context.Context, m *client.Message) error {
		d := l.Delivered("", m)
		if queue != backlogQueue && rand.IntN(20) == 0 {
			return errFlaky
		}
		confirm := m.Ack()
		acks.Go(func() {
			l.patiently("an ack", func(ctx context.Context) {
				_, err := confirm.Wait(ctx)
				l.Acked(d, err)
			})
		})
		return nil
	}, client.ManualAck(), client.Concurrency(handlers))
}

// transact turns a message into two. Each attempt has tokens of its own, so that the history
// shows which took effect.
func (l *load) transact(c *client.Client, m *client.Message) (err error) {
	d, tx := l.Delivered("", m), c.Begin()
	stream := fmt.Sprint("tx", l.serial.Add(1))
	outputs := []history.Token{l.NewToken(workQueue, stream), l.NewToken(backlogQueue, stream)}
	tx.Ack(m)
	for _, t := range outputs {
		tx.Publish(t.Destination, l.Body(t))
	}
	l.patiently("a commit", func(ctx context.Context) { err = tx.Commit(ctx) })
	l.Committed(d, outputs, err)
	return err
}
