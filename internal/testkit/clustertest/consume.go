package clustertest

import (
	"context"
	"sync"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// Consume returns once the cluster has accepted the consumer. It runs until stop or the test's end,
// and fails the test if it ends with an error.
func (f Fixture) Consume(handler client.Handler, options ...client.ConsumeOption) (stop func()) {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Ctx)
	ready, ended := make(chan struct{}), make(chan error, 1)
	options = append(options, client.OnReady(func() { close(ready) }))
	go func() { ended <- f.Client.Consume(ctx, f.Queue, handler, options...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.Errorf("consuming %s: %v", f.Queue, err)
		}
	})
	f.Cleanup(stop)
	testkit.Receive(f, ready)
	return stop
}

// Inbox consumes into a channel. With client.ManualAck, the test settles what it takes out.
func (f Fixture) Inbox(options ...client.ConsumeOption) <-chan *client.Message {
	f.Helper()
	messages := make(chan *client.Message)
	f.Consume(func(_ context.Context, m *client.Message) error {
		select {
		case messages <- m:
		case <-f.Ctx.Done():
		}
		return nil
	}, options...)
	return messages
}

// Take consumes and acks exactly n messages.
func (f Fixture) Take(n int, options ...client.ConsumeOption) (messages []*client.Message) {
	f.Helper()
	f.Must(f.Client.Consume(f.Ctx, f.Queue, func(_ context.Context, m *client.Message) error {
		messages = append(messages, m)
		return nil
	}, append(options, client.MaxMessages(n))...))
	testkit.Equal(f, "messages taken", len(messages), n)
	return messages
}

// Drain is Take for more messages than are worth keeping.
func (f Fixture) Drain(n int) {
	f.Helper()
	f.Must(f.Client.Consume(f.Ctx, f.Queue, Ack, client.MaxMessages(n)))
	f.Must(f.Ctx.Err())
}

// Ack is a handler that does nothing, and so acks.
func Ack(context.Context, *client.Message) error { return nil }

// Stall is a handler that returns only when the test ends.
func (f Fixture) Stall(context.Context, *client.Message) error {
	<-f.Ctx.Done()
	return nil
}
