package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAMessageArrivesAsItWasPublished(t *testing.T) {
	f := setUpOnSockets(t, "plain")
	for _, size := range []int{0, 1, 64 << 10, 4<<20 - 1024} {
		body := bytes.Repeat([]byte{0xc1}, size)
		id, err := f.Client.Publish(f.Ctx, f.Queue, body, client.Key("k"), client.Header("a", "é"), client.Priority(0), client.TTL(time.Hour))
		f.Must(err)
		m := f.Take(1)[0]
		if !bytes.Equal(m.Body, body) {
			t.Fatalf("a body of %d bytes changed", size)
		}
		if m.Body = nil; m.ID != id || m.Queue != f.Queue || m.Key != "k" || m.Headers["a"] != "é" || m.Priority != 0 ||
			m.Attempt != 1 || m.Redelivered || m.Expires.Sub(m.Published) != time.Hour {
			t.Fatalf("published as %d, got %+v", id, m)
		}
	}
}

func TestAsyncPublishesKeepTheirOrderAndTheirOwnBodies(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		var body []byte
		messages := testkit.Size(1000, 10_000)
		for i := range messages {
			body = fmt.Append(body[:0], i)
			_, err := f.Client.PublishAsync(f.Ctx, f.Queue, body)
			f.Must(err)
		}
		f.Must(f.Client.Close())
		_, err := f.Client.Publish(f.Ctx, f.Queue, nil)
		testkit.ErrorIs(f, err, client.ErrClosed)
		counting(f, 0, f.Via(0).Take(messages))
	})
}

func TestManyGoroutinesShareAClient(t *testing.T) {
	f := setUpOnSockets(t, "plain")
	var ids sync.Map
	var publishers sync.WaitGroup
	for range 200 {
		publishers.Go(func() {
			for range 5 {
				id, err := f.Client.Publish(f.Ctx, f.Queue, make([]byte, 2048))
				if _, twice := ids.LoadOrStore(id, true); err != nil || twice {
					t.Errorf("got id %d, %v", id, err)
				}
			}
		})
	}
	publishers.Wait()
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready == 1000 })
}

func TestARefusedPublishLeavesItsProducerWorking(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		var tooMany []client.PublishOption
		for i := range 2000 {
			tooMany = append(tooMany, client.Header(fmt.Sprint(i), ""))
		}
		for i, c := range []struct {
			size    int
			options []client.PublishOption
			want    error
		}{
			{5 << 20, nil, client.ErrTooLarge},
			{0, tooMany, client.ErrTooLarge},
			{0, []client.PublishOption{client.Priority(10)}, client.ErrBadRequest},
			{0, []client.PublishOption{client.Priority(-1)}, client.ErrBadRequest},
		} {
			_, err := f.Client.Publish(f.Ctx, f.Queue, make([]byte, c.size), c.options...)
			testkit.ErrorIs(f, err, c.want)
			_, err = f.Client.Publish(f.Ctx, f.Queue, fmt.Append(nil, i))
			f.Must(err)
		}
		counting(f, 0, f.Take(4))
	})
}

// saturate fills a small queue and returns how many messages it took.
func saturate(f fixture) (n int) {
	f.Helper()
	for ; ; n++ {
		if _, err := f.Client.Publish(f.Ctx, f.Queue, make([]byte, 1000), client.FailWhenFull()); err != nil {
			testkit.ErrorIs(f, err, client.ErrFull)
			return n
		}
	}
}

func TestABlockedPublishNamesItsCauseAndBlocksOnlyItself(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		causes := make(chan *client.Error, 1)
		f := setUp(t, "small", client.OnBlocked(func(_ string, cause *client.Error) { testkit.Offer(causes, cause) }))
		n := saturate(f)
		confirm, err := f.Client.PublishAsync(f.Ctx, f.Queue, make([]byte, 1000))
		f.Must(err)
		if cause := testkit.Receive(f, causes); cause.Code != "queue_full" || cause.Limit != f.Queue {
			t.Fatalf("blocked by %+v", cause)
		}
		_, err = f.Client.Publish(f.Ctx, unique("plain"), nil)
		f.Must(err)
		select {
		case <-confirm.Done():
			t.Fatal("the publish was answered while its queue was full")
		default:
		}
		f.Take(n + 1)
		_, err = confirm.Wait(f.Ctx)
		f.Must(err)
	})
}

func TestAPublishWhoseContextEndsIsWithdrawn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		f := setUp(t, "small", client.OnBlocked(func(string, *client.Error) { cancel() }))
		n := saturate(f)
		_, err := f.Client.Publish(ctx, f.Queue, make([]byte, 1000))
		testkit.ErrorIs(f, err, context.Canceled)
		testkit.ErrorIs(f, err, client.ErrFull)
		_, err = f.Client.Publish(f.Ctx, f.Queue, make([]byte, 1000), client.FullTimeout(20*time.Millisecond))
		testkit.ErrorIs(f, err, client.ErrFull)

		f.Take(n)
		f.Number(1)
		counting(f, 0, f.Take(1))
	})
}

func TestAFullWindowHoldsBackAsyncPublishes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "small")
		sent := 0
		for ; sent < 5000; sent++ {
			ctx, cancel := context.WithTimeout(f.Ctx, 300*time.Millisecond)
			_, err := f.Client.PublishAsync(ctx, f.Queue, make([]byte, 1000))
			cancel()
			if err != nil {
				testkit.ErrorIs(f, err, context.DeadlineExceeded)
				break
			}
		}
		if sent > 1100 {
			t.Fatalf("%d messages of 1000 bytes went into a window of at most 1 MiB", sent)
		}
		f.Take(sent)
		f.Must(f.Client.Flush(f.Ctx))
		awaitEmpty(f)
	})
}

func TestANonPersistentPublishDoesNotWaitAndItsRefusalIsNotLost(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		failures := make(chan error, 1)
		f := setUp(t, "small", client.OnError(func(err error) { testkit.Offer(failures, err) }))
		saturate(f)
		_, err := f.Client.Publish(f.Ctx, f.Queue, make([]byte, 1000), client.NonPersistent(), client.FullTimeout(20*time.Millisecond))
		f.Must(err)
		testkit.ErrorIs(f, f.Client.Flush(f.Ctx), client.ErrFull)
		testkit.ErrorIs(f, testkit.Receive(f, failures), client.ErrFull)
		f.Must(f.Client.Flush(f.Ctx))
	})
}

func TestADedupIDStoresOneCopy(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		first, err := f.Client.Publish(f.Ctx, f.Queue, nil, client.DedupID("order-1"))
		f.Must(err)
		confirm, err := f.Client.PublishAsync(f.Ctx, f.Queue, nil, client.DedupID("order-1"))
		f.Must(err)
		if second, err := confirm.Wait(f.Ctx); err != nil || second != first || !confirm.Duplicate() {
			t.Fatalf("got ids %d and %d, %v", first, second, err)
		}
	})
}

func TestARefusedTransactionDoesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "small")
		saturate(f)
		source := f.On(unique("plain"))
		source.Number(1)
		held := make(chan *client.Message, 1)
		stop := source.Consume(into(held), client.ManualAck())

		tx := f.Client.Begin()
		tx.Publish(source.Queue, nil)
		tx.Publish(f.Queue, make([]byte, 1000), client.FailWhenFull())
		tx.Ack(testkit.Receive(f, held))
		testkit.ErrorIs(f, tx.Commit(f.Ctx), client.ErrFull)
		stop()
		source.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready == 1 && q.Published == 1 && q.Acked == 0 })
	})
}

func TestAdminCallsReturnTheRoutesOwnErrors(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		var callers sync.WaitGroup
		for range 50 { // more than a node runs at once for one connection
			callers.Go(func() {
				if _, err := f.Client.Do(f.Ctx, http.MethodGet, "/v1/queues/"+f.Queue, nil); !errors.Is(err, client.ErrNotFound) {
					t.Errorf("got %v", err)
				}
			})
		}
		callers.Wait()
	})
}
