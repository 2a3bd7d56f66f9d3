package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
)

func TestErrorsAndPanicsSpendAttemptsAndSnoozesDoNot(t *testing.T) {
	reports := make(chan error, 1)
	f := setUp(t, "thrice", client.OnError(func(err error) { offer(reports, err) }))
	f.fill(1, client.Key("k"))
	var attempts []int
	stop := f.consume(func(_ context.Context, m *client.Message) error {
		switch attempts = append(attempts, m.Attempt); len(attempts) {
		case 1:
			return fmt.Errorf("busy: %w", client.Snooze(time.Millisecond))
		case 2:
			return client.SnoozeKey(time.Millisecond)
		case 3:
			panic("boom")
		case 4:
			runtime.Goexit()
		}
		return errors.New("no luck")
	})
	dead := f.take(f.queue+".dead", 1)[0]
	f.ok(stop())
	if fmt.Sprint(attempts) != "[1 1 1 2 3]" || dead.Origin != f.queue || dead.Reason != "no luck" || dead.Failures != 3 {
		t.Errorf("after the attempts %v: %+v", attempts, dead)
	}
	if report := receive(f, reports).Error(); !strings.Contains(report, "boom") || !strings.Contains(report, "consume_test.go") {
		t.Errorf("the panic was reported as %s", report)
	}
}

func TestShutdownFinishesRunningHandlersAndHandsBackTheRest(t *testing.T) {
	f := setUp(t, "plain")
	f.fill(100)
	ctx, cancel := context.WithCancel(f.ctx)
	handled := 0
	f.ok(f.c.Consume(ctx, f.queue, func(ctx context.Context, _ *client.Message) error {
		if handled++; handled == 50 {
			cancel()
			time.Sleep(20 * time.Millisecond)
		}
		return ctx.Err()
	}))
	rest := f.take(f.queue, 50)
	f.counting(50, rest)
	if handled != 50 || rest[0].Attempt != 1 {
		t.Errorf("handled %d; the next is %+v", handled, rest[0])
	}
}

func TestAHandlerThatOutlastsTheGraceSpendsNoAttempt(t *testing.T) {
	f := setUp(t, "plain")
	f.fill(1)
	started := make(chan struct{}, 1)
	stop := f.consume(func(ctx context.Context, _ *client.Message) error {
		started <- struct{}{}
		<-ctx.Done()
		return ctx.Err()
	}, client.ShutdownGrace(time.Millisecond))
	receive(f, started)
	f.ok(stop())
	if m := f.take(f.queue, 1)[0]; m.Attempt != 1 {
		t.Errorf("came back as attempt %d", m.Attempt)
	}
}

func TestMaxMessagesStartsNoMoreThanItNeeds(t *testing.T) {
	f := setUp(t, "plain")
	f.fill(100)
	var started atomic.Int64
	f.ok(f.c.Consume(f.ctx, f.queue, func(context.Context, *client.Message) error {
		if started.Add(1) == 3 {
			return errors.New("this one does not count")
		}
		return nil
	}, client.MaxMessages(10), client.Concurrency(32)))
	if started.Load() != 11 {
		t.Errorf("started %d handlers", started.Load())
	}
	f.expect(func(c counts) bool { return c.Ready == 90 && c.Consumers == 0 })
}

func TestThePoolGrowsWithTheBacklogUpToItsLimit(t *testing.T) {
	f := setUp(t, "plain")
	f.fill(100)
	started, finish := make(chan struct{}, 100), make(chan struct{})
	stop := f.consume(func(context.Context, *client.Message) error {
		started <- struct{}{}
		<-finish
		return nil
	}, client.ConcurrencyRange(2, 25))
	for range 25 {
		receive(f, started)
	}
	time.Sleep(100 * time.Millisecond)
	if len(started) > 0 {
		t.Errorf("%d handlers ran beyond the limit", len(started))
	}
	close(finish)
	f.expectEmpty()
	f.ok(stop())
}

func TestHandlersBeginInTheOrderOfTheirMessages(t *testing.T) {
	const crowd = 2000
	f := setUp(t, "plain")
	f.fill(crowd)
	begun, finish := make(chan *client.Message, crowd), make(chan struct{})
	stop := f.consume(func(_ context.Context, m *client.Message) error {
		begun <- m
		<-finish
		return nil
	}, client.Concurrency(crowd), client.Prefetch(crowd))
	overtaken, furthest := 0, 0
	for range crowd {
		place, err := strconv.Atoi(string(receive(f, begun).Body))
		f.ok(err)
		if furthest = max(furthest, place); furthest-place > crowd/20 {
			overtaken++
		}
	}
	// A handler can lose its processor before its first line.
	if overtaken > crowd/20 {
		t.Errorf("%d of %d handlers began long after those of later messages", overtaken, crowd)
	}
	close(finish)
	f.ok(stop())
}

func TestUnstartedMessagesMoveToAnIdleConsumerAndRunOnce(t *testing.T) {
	f := setUp(t, "plain")
	const total, quick = 3000, 2000
	f.fill(total)
	var runs sync.Map
	record := func(m *client.Message) {
		if _, twice := runs.LoadOrStore(m.ID, true); twice {
			t.Errorf("message %s ran twice", m.Body)
		}
	}
	// A consumer that was fast has a deep prefetch when it gets stuck.
	handled, stuck, finish := 0, make(chan struct{}), make(chan struct{})
	stopFirst := f.consume(func(_ context.Context, m *client.Message) error {
		record(m)
		if handled++; handled == quick {
			close(stuck)
			<-finish
		}
		return nil
	})
	receive(f, stuck)
	for _, m := range f.through(shared.Nodes()[1].Addr()).take(f.queue, total-quick) {
		record(m)
	}
	close(finish)
	f.ok(stopFirst())
	f.expectEmpty()
}

func TestPrefetchComesFromTheConsumerOrElseTheURL(t *testing.T) {
	f := setUp(t, "plain").through("sluice://" + shared.Addr() + "?prefetch=500&queue_prefetch=0")
	f.fill(1000)
	for ceiling, options := range map[int][]client.ConsumeOption{0: nil, 3: {client.Prefetch(3)}} {
		handled, stuck, finish := 0, make(chan struct{}), make(chan struct{})
		stop := f.consume(func(context.Context, *client.Message) error {
			if handled++; handled == 50 {
				close(stuck)
				<-finish
			}
			return nil
		}, options...)
		receive(f, stuck)
		f.expect(func(c counts) bool { return c.Unacked >= 1 && c.Unacked <= 1+ceiling })
		close(finish)
		f.ok(stop())
	}
}

func TestALongHandlerKeepsItsLeaseAndAForgottenMessageDoesNot(t *testing.T) {
	f := setUp(t, "brief")
	f.fill(1)
	seen := make(chan *client.Message, 8)
	stop := f.consume(func(_ context.Context, m *client.Message) error {
		seen <- m
		if m.Attempt == 2 {
			time.Sleep(2500 * time.Millisecond)
			_, err := m.Ack().Wait(f.ctx)
			return err
		}
		return nil
	}, client.ManualAck(), client.Concurrency(2))
	forgotten := receive(f, seen)
	receive(f, seen)
	_, err := forgotten.Ack().Wait(f.ctx)
	f.is(err, client.ErrLeaseExpired)
	f.expectEmpty()
	f.ok(stop())
	if len(seen) > 0 {
		t.Errorf("it came again, as attempt %d", (<-seen).Attempt)
	}
}

func TestManualAcksAreIndividualOrCumulative(t *testing.T) {
	f := setUp(t, "plain")
	f.fill(6)
	held := make(chan *client.Message, 8)
	stop := f.consume(into(held), client.ManualAck())
	var m [6]*client.Message
	for i := range m {
		m[i] = receive(f, held)
	}
	for _, confirm := range []*client.Confirm{m[1].Ack(), m[3].AckThrough(), m[5].Ack(), m[4].Nack(nil)} {
		_, err := confirm.Wait(f.ctx)
		f.ok(err)
	}
	_, err := m[0].Ack().Wait(f.ctx)
	f.is(err, client.ErrLeaseExpired)
	if again := receive(f, held); again.ID != m[4].ID || again.Attempt != 1 {
		t.Errorf("got %+v", again)
	}
	f.ok(stop())
	f.expect(func(c counts) bool { return c.Acked == 5 && c.Ready == 1 })
}

func TestADurableSubscriptionKeepsWhatAPlainOneMisses(t *testing.T) {
	f := setUp(t, "news")
	durable := unique("archive")
	f.ok(f.consume(into(nil), client.Durable(durable))())
	f.fill(2, client.Topic())

	live := make(chan *client.Message, 8)
	stop := f.consume(into(live), client.Topic())
	_, err := f.c.Publish(f.ctx, f.queue, []byte("2"), client.Topic())
	f.ok(err)
	f.counting(2, []*client.Message{receive(f, live)})
	f.ok(stop())
	f.counting(0, f.take(f.queue, 3, client.Durable(durable)))
	f.ok(f.c.Unsubscribe(f.ctx, f.queue, durable))
	f.is(f.c.Unsubscribe(f.ctx, f.queue, durable), client.ErrNotFound)
}

func TestConsumeSaysWhyItEnded(t *testing.T) {
	f := setUp(t, "plain")
	f.is(f.c.Consume(f.ctx, "no spaces", into(nil)), client.ErrBadRequest)
	f.is(f.c.Consume(f.ctx, f.queue, into(nil), client.Concurrency(0)), client.ErrBadRequest)
	f.is(f.c.Consume(f.ctx, f.queue, into(nil), client.OnReady(func() {
		_, err := f.c.Do(f.ctx, http.MethodDelete, "/v1/queues/"+f.queue, nil)
		f.ok(err)
	})), client.ErrNotFound)
	f.is(f.c.Consume(f.ctx, f.queue, into(nil), client.OnReady(func() { f.ok(f.c.Close()) })), client.ErrClosed)
}
