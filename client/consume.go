package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	defaultGrace = 30 * time.Second
	// maxStarting bounds the messages that are taken and whose goroutines have yet to run.
	maxStarting = 1024
)

// Handler processes one message. Returning nil acks it. An error or a panic spends an
// attempt, and the message is retried after the queue's backoff; [Snooze], [SnoozeKey]
// and [Hopeless] choose otherwise. The lease is renewed for as long as the handler runs.
type Handler = func(ctx context.Context, m *Message) error

// consumer is one call of Consume. It outlives connections: on each it has a subscription.
type consumer struct {
	client  *Client
	handler Handler
	source  wire.Consume

	prefetch *int
	manual   bool
	wanted   int
	grace    time.Duration
	onReady  func()

	// unwanted is closed when Consume's context ends, a moment before stop is called.
	unwanted <-chan struct{}
	// handlerContext outlives Consume's own by the grace, or until interrupt.
	handlerContext context.Context
	interrupt      context.CancelFunc

	// current is the subscription that takes deliveries; subscriptions adds draining ones.
	current       *subscription
	subscriptions []*subscription
	unstarted     []*Message
	pool          pool
	acked         int

	// starting gives a new goroutine its message only once it runs, as they run in any order.
	// To explain a backlog, the node takes handlers to begin in the order of their messages.
	starting chan *Message

	// ready, stopped and finished are closed in this order, though ready may never be.
	ready, stopped, finished chan struct{}
	wasReady, stopping       bool
	err                      error
}

// Consume runs handler for each message of a queue, or with [Topic] of a pattern of
// topics. It carries on through failovers and outages of any length.
//
// When ctx ends it lets running handlers finish, hands back the unstarted messages, waits
// for its acks to be confirmed and returns nil. An error means that the consumer was
// refused or ended by the cluster, or that one of those last acks is not confirmed.
func (c *Client) Consume(ctx context.Context, queue string, handler Handler, options ...ConsumeOption) error {
	k := &consumer{
		client: c, handler: handler, grace: defaultGrace, unwanted: ctx.Done(),
		source: wire.Consume{From: queue, Paced: true},
		pool:   pool{least: 1, most: 1, size: 1},
		ready:  make(chan struct{}), stopped: make(chan struct{}), finished: make(chan struct{}),
	}
	if err := k.configure(options); err != nil {
		return err
	}
	k.starting = make(chan *Message, min(k.pool.most, maxStarting))
	k.handlerContext, k.interrupt = context.WithCancel(WithTrace(context.WithoutCancel(ctx), Trace{}))
	defer k.interrupt()
	if err := k.register(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		k.stop(nil)
	})()
	k.wait(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(k.err, errClosed) && ctx.Err() != nil {
		return nil
	}
	return k.err
}

func (k *consumer) configure(options []ConsumeOption) error {
	for _, option := range options {
		option.applyConsume(k)
	}
	switch {
	case k.pool.least < 1 || k.pool.most < k.pool.least:
		return refuse(refusal.BadRequest, "a concurrency from %d to %d is not possible; use 1 or more, the lower first", k.pool.least, k.pool.most)
	case k.wanted < 0:
		return refuse(refusal.BadRequest, "MaxMessages is %d; use 0 or more", k.wanted)
	case k.prefetch != nil && *k.prefetch < 0:
		return refuse(refusal.BadRequest, "the prefetch is %d; use 0 or more", *k.prefetch)
	case k.prefetch != nil:
		k.source.Prefetch = *k.prefetch
	case k.source.Topic:
		k.source.Prefetch = k.client.topicPrefetch
	default:
		k.source.Prefetch = k.client.queuePrefetch
	}
	return nil
}

func (k *consumer) register() error {
	c := k.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return errClosed
	}
	c.consumers[k] = struct{}{}
	k.subscribe()
	return nil
}

func (k *consumer) wait(ctx context.Context) {
	select {
	case <-k.ready:
	case <-k.stopped:
	}
	select {
	case <-k.ready:
		if k.onReady != nil && ctx.Err() == nil {
			k.onReady()
		}
	default:
	}
	<-k.stopped
	defer time.AfterFunc(k.grace, k.interrupt).Stop()
	<-k.finished
}

// subscribe starts a subscription, if one is needed and there is a link for it.
func (k *consumer) subscribe() {
	c := k.client
	if k.current != nil || k.stopping || c.link == nil || c.link.draining {
		return
	}
	c.serial++
	s := &subscription{consumer: k, link: c.link, id: c.serial, held: map[uint64]*Message{}}
	k.current, k.subscriptions = s, append(k.subscriptions, s)
	s.open()
}

// stop starts no more handlers. Consume will return err.
func (k *consumer) stop(err error) {
	if k.stopping {
		return
	}
	k.stopping, k.err = true, err
	close(k.stopped)
	for _, s := range k.subscriptions {
		s.touch()
	}
	k.proceed()
}

// room is how many handlers could start now.
func (k *consumer) room() int {
	if k.stopping {
		return 0
	}
	room := k.pool.idle()
	if k.wanted > 0 {
		needed := k.wanted - k.acked
		for _, s := range k.subscriptions {
			needed -= len(s.held)
		}
		room = min(room, needed)
	}
	return max(room, 0)
}

// take starts the next message, if there is one and room for it. Taking and recalling
// both happen under the client's lock, so a recalled message has never run.
func (k *consumer) take() *Message {
	if len(k.unstarted) == 0 || k.room() == 0 {
		return nil
	}
	select {
	case <-k.unwanted:
		return nil
	default:
	}
	m := k.unstarted[0]
	k.unstarted[0], k.unstarted = nil, k.unstarted[1:]
	k.pool.enter()
	m.subscription.start(m)
	return m
}

// proceed does whatever the last change has made possible.
func (k *consumer) proceed() {
	if k.wanted > 0 && k.acked >= k.wanted {
		k.stop(nil)
	}
	for m := k.take(); m != nil; m = k.take() {
		k.starting <- m // each in there has a goroutine that takes it out without the lock
		go k.work()
	}
	for _, s := range k.subscriptions {
		s.closeIfDone()
	}
	if _, open := k.client.consumers[k]; k.stopping && open && k.pool.busy == 0 && len(k.subscriptions) == 0 {
		delete(k.client.consumers, k)
		close(k.finished)
	}
}

var errHandlerExited = errors.New("the handler ended its goroutine")

// work runs one message and then whatever else is waiting. There are no idle workers.
func (k *consumer) work() {
	m := <-k.starting
	defer func() {
		if m == nil {
			return
		}
		failure := errHandlerExited
		if panicked := recover(); panicked != nil {
			failure = fmt.Errorf("panic: %v", panicked)
		}
		report := fmt.Errorf("handling message %d of %q: %w\n%s", m.ID, k.source.From, failure, debug.Stack())
		k.client.mu.Lock()
		defer k.client.mu.Unlock()
		k.client.report(report)
		k.finish(m, outcomeOf(failure))
		k.proceed()
	}()
	for m != nil {
		result := outcomeOf(k.handle(m))
		if result.verdict == wire.Failed && k.handlerContext.Err() != nil {
			result = outcome{verdict: wire.Released} // we interrupted it, so it spends no attempt
		}
		k.client.mu.Lock()
		k.finish(m, result)
		m = k.take()
		k.proceed()
		k.client.mu.Unlock()
	}
}

func (k *consumer) finish(m *Message, result outcome) {
	k.pool.leave()
	m.subscription.returned(m)
	if !m.settled && (!k.manual || result.verdict != wire.Done) {
		m.subscription.settle(m, result)
	}
	if k.current != nil {
		k.current.touch()
	}
}
