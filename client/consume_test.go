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
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestErrorsAndPanicsSpendAttemptsAndSnoozesDoNot(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		reports := make(chan error, 1)
		f := setUp(t, "thrice", client.OnError(func(err error) { testkit.Offer(reports, err) }))
		f.Number(1, client.Key("k"))
		var attempts []int
		stop := f.Consume(func(_ context.Context, m *client.Message) error {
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
		dead := f.At(".dead").Take(1)[0]
		stop()
		if fmt.Sprint(attempts) != "[1 1 1 2 3]" || dead.Origin != f.Queue || dead.Reason != "no luck" || dead.Failures != 3 {
			t.Errorf("after the attempts %v: %+v", attempts, dead)
		}
		if report := testkit.Receive(f, reports).Error(); !strings.Contains(report, "boom") || !strings.Contains(report, "consume_test.go") {
			t.Errorf("the panic was reported as %s", report)
		}
	})
}

func TestShutdownFinishesRunningHandlersAndHandsBackTheRest(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(100)
		ctx, cancel := context.WithCancel(f.Ctx)
		handled := 0
		f.Must(f.Client.Consume(ctx, f.Queue, func(ctx context.Context, _ *client.Message) error {
			if handled++; handled == 50 {
				cancel()
				time.Sleep(20 * time.Millisecond)
			}
			return ctx.Err()
		}))
		rest := f.Take(50)
		counting(f, 50, rest)
		if handled != 50 || rest[0].Attempt != 1 {
			t.Errorf("handled %d; the next is %+v", handled, rest[0])
		}
	})
}

func TestAHandlerThatOutlastsTheGraceSpendsNoAttempt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(1)
		started := make(chan struct{}, 1)
		stop := f.Consume(func(ctx context.Context, _ *client.Message) error {
			started <- struct{}{}
			<-ctx.Done()
			return ctx.Err()
		}, client.ShutdownGrace(time.Millisecond))
		testkit.Receive(f, started)
		stop()
		if m := f.Take(1)[0]; m.Attempt != 1 {
			t.Errorf("came back as attempt %d", m.Attempt)
		}
	})
}

func TestMaxMessagesStartsNoMoreThanItNeeds(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(100)
		var started atomic.Int64
		f.Must(f.Client.Consume(f.Ctx, f.Queue, func(context.Context, *client.Message) error {
			if started.Add(1) == 3 {
				return errors.New("this one does not count")
			}
			return nil
		}, client.MaxMessages(10), client.Concurrency(32)))
		if started.Load() != 11 {
			t.Errorf("started %d handlers", started.Load())
		}
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready == 90 && q.Consumers == 0 })
	})
}

func TestThePoolGrowsWithTheBacklogUpToItsLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(100)
		started, finish := make(chan struct{}, 100), make(chan struct{})
		stop := f.Consume(func(context.Context, *client.Message) error {
			started <- struct{}{}
			<-finish
			return nil
		}, client.ConcurrencyRange(2, 25))
		for range 25 {
			testkit.Receive(f, started)
		}
		time.Sleep(100 * time.Millisecond)
		if len(started) > 0 {
			t.Errorf("%d handlers ran beyond the limit", len(started))
		}
		close(finish)
		awaitEmpty(f)
		stop()
	})
}

func TestHandlersBeginInTheOrderOfTheirMessages(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const crowd = 2000
		f := setUp(t, "plain")
		f.Number(crowd)
		begun, finish := make(chan *client.Message, crowd), make(chan struct{})
		stop := f.Consume(func(_ context.Context, m *client.Message) error {
			begun <- m
			<-finish
			return nil
		}, client.Concurrency(crowd), client.Prefetch(crowd))
		overtaken, furthest := 0, 0
		for range crowd {
			place, err := strconv.Atoi(string(testkit.Receive(f, begun).Body))
			f.Must(err)
			if furthest = max(furthest, place); furthest-place > crowd/20 {
				overtaken++
			}
		}
		// A handler can lose its processor before its first line.
		if overtaken > crowd/20 {
			t.Errorf("%d of %d handlers began long after those of later messages", overtaken, crowd)
		}
		close(finish)
		stop()
	})
}

func TestUnstartedMessagesMoveToAnIdleConsumerAndRunOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "plain")
		const total, quick = 3000, 2000
		f.Number(total)
		var runs sync.Map
		record := func(m *client.Message) {
			if _, twice := runs.LoadOrStore(m.ID, true); twice {
				t.Errorf("message %s ran twice", m.Body)
			}
		}
		// A consumer that was fast has a deep prefetch when it gets stuck.
		handled, stuck, finish := 0, make(chan struct{}), make(chan struct{})
		stopFirst := f.Consume(func(_ context.Context, m *client.Message) error {
			record(m)
			if handled++; handled == quick {
				close(stuck)
				<-finish
			}
			return nil
		})
		testkit.Receive(f, stuck)
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Unacked > 1 })
		for _, m := range f.Via(1).Take(total - quick) {
			record(m)
		}
		close(finish)
		stopFirst()
		awaitEmpty(f)
	})
}

func TestPrefetchComesFromTheConsumerOrElseTheURL(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f = f.Dial("sluice://" + f.Cluster.Addr() + "?prefetch=500&queue_prefetch=0")
		f.Number(1000)
		for ceiling, options := range map[int][]client.ConsumeOption{0: nil, 3: {client.Prefetch(3)}} {
			handled, stuck, finish := 0, make(chan struct{}), make(chan struct{})
			stop := f.Consume(func(context.Context, *client.Message) error {
				if handled++; handled == 50 {
					close(stuck)
					<-finish
				}
				return nil
			}, options...)
			testkit.Receive(f, stuck)
			synctest.Wait()
			f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Unacked == int64(1+ceiling) })
			close(finish)
			stop()
		}
	})
}

func TestALongHandlerKeepsItsLeaseAndAForgottenMessageDoesNot(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "brief")
		f.Number(1)
		seen := make(chan *client.Message, 8)
		stop := f.Consume(func(_ context.Context, m *client.Message) error {
			seen <- m
			if m.Attempt == 2 {
				time.Sleep(2500 * time.Millisecond)
				_, err := m.Ack().Wait(f.Ctx)
				return err
			}
			return nil
		}, client.ManualAck(), client.Concurrency(2))
		forgotten := testkit.Receive(f, seen)
		testkit.Receive(f, seen)
		_, err := forgotten.Ack().Wait(f.Ctx)
		testkit.ErrorIs(f, err, client.ErrLeaseExpired)
		awaitEmpty(f)
		stop()
		if len(seen) > 0 {
			t.Errorf("it came again, as attempt %d", (<-seen).Attempt)
		}
	})
}

func TestManualAcksAreIndividualOrCumulative(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Number(6)
		held := make(chan *client.Message, 8)
		stop := f.Consume(into(held), client.ManualAck())
		var m [6]*client.Message
		for i := range m {
			m[i] = testkit.Receive(f, held)
		}
		for _, confirm := range []*client.Confirm{m[1].Ack(), m[3].AckThrough(), m[5].Ack(), m[4].Nack(nil)} {
			_, err := confirm.Wait(f.Ctx)
			f.Must(err)
		}
		_, err := m[0].Ack().Wait(f.Ctx)
		testkit.ErrorIs(f, err, client.ErrLeaseExpired)
		if again := testkit.Receive(f, held); again.ID != m[4].ID || again.Attempt != 1 {
			t.Errorf("got %+v", again)
		}
		stop()
		f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Acked == 5 && q.Ready == 1 })
	})
}

func TestADurableSubscriptionKeepsWhatAPlainOneMisses(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "news")
		durable := unique("archive")
		f.Consume(into(nil), client.Durable(durable))()
		f.Number(2, client.Topic())

		live := make(chan *client.Message, 8)
		stop := f.Consume(into(live), client.Topic())
		_, err := f.Client.Publish(f.Ctx, f.Queue, []byte("2"), client.Topic())
		f.Must(err)
		counting(f, 2, []*client.Message{testkit.Receive(f, live)})
		stop()
		counting(f, 0, f.Take(3, client.Durable(durable)))
		f.Must(f.Client.Unsubscribe(f.Ctx, f.Queue, durable))
		testkit.ErrorIs(f, f.Client.Unsubscribe(f.Ctx, f.Queue, durable), client.ErrNotFound)
	})
}

func TestConsumeSaysWhyItEnded(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		testkit.ErrorIs(f, f.Client.Consume(f.Ctx, "no spaces", into(nil)), client.ErrBadRequest)
		testkit.ErrorIs(f, f.Client.Consume(f.Ctx, f.Queue, into(nil), client.Concurrency(0)), client.ErrBadRequest)
		testkit.ErrorIs(f, f.Client.Consume(f.Ctx, f.Queue, into(nil), client.OnReady(func() {
			_, err := f.Client.Do(f.Ctx, http.MethodDelete, "/v1/queues/"+f.Queue, nil)
			f.Must(err)
		})), client.ErrNotFound)
		testkit.ErrorIs(f, f.Client.Consume(f.Ctx, f.Queue, into(nil), client.OnReady(func() { f.Must(f.Client.Close()) })), client.ErrClosed)
	})
}
