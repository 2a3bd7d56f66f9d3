package client_test

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

// takeAt requires the next n messages to arrive within a second from due.
func takeAt(f fixture, n int, due time.Time) {
	f.Helper()
	inbox := f.Inbox()
	for range n {
		m := <-inbox
		if late := time.Since(due); late < 0 || late > time.Second {
			f.Errorf("%q came %v after its time", m.Body, late)
		}
	}
}

func TestMessagesForOneTimeComeThenWheneverTheyWerePublished(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		due := time.Now().Add(30*time.Second + time.Microsecond)
		at := client.At(due)
		f.Publish("first", at)
		tx := f.Client.Begin()
		tx.Publish(f.Queue, []byte("committed later"), at)
		time.Sleep(10 * time.Second)
		f.Publish("second", at, client.TTL(time.Minute))
		f.Must(tx.Commit(f.Ctx))
		f.AwaitHolding(clustertest.Holding{Delayed: 3})
		takeAt(f, 3, due)
	})
}

func TestAPublishThatIsResentKeepsItsTime(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		due := time.Now().Add(30 * time.Second)
		node := f.Cluster.Nodes()[0]
		node.Kill()
		confirmed := make(chan error)
		go func() {
			_, err := f.Client.Publish(f.Ctx, f.Queue, nil, client.At(due))
			confirmed <- err
		}()
		time.Sleep(10 * time.Second)
		node.Restart()
		f.Must(<-confirmed)
		takeAt(f, 1, due)
	})
}

func TestATimeThatHasPassedHoldsNothingBack(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Publish("late", client.At(time.Now().Add(-time.Hour)), client.TTL(time.Minute))
		f.Publish("long ago", client.At(time.Time{}.Add(1)))
		f.AwaitHolding(clustertest.Holding{Ready: 2})
	})
}

func TestATimeThatCannotBeKeptIsRefused(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		inAnHour := client.At(time.Now().Add(time.Hour))
		for _, options := range [][]client.PublishOption{
			{inAnHour, client.TTL(time.Minute)}, {client.Delay(time.Second), inAnHour}, {client.At(time.Now().AddDate(500, 0, 0))},
		} {
			_, err := f.Client.Publish(f.Ctx, f.Queue, nil, options...)
			testkit.ErrorIs(f, err, client.ErrBadRequest)
			tx := f.Client.Begin()
			tx.Publish(f.Queue, nil, options...)
			testkit.ErrorIs(f, tx.Commit(f.Ctx), client.ErrBadRequest)
		}
		f.Publish("the only one")
		f.AwaitHolding(clustertest.Holding{Ready: 1})
	})
}

func TestPublishesThatBlockKeepTheirTimeAndTheirOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		f.Set(`{quotas: {slow: {rate: 1/s, burst: 1}}, queues: {QUEUE: {publish_quota: slow}}}`)
		due := time.Now().Add(30 * time.Second)
		f.Number(10, client.At(due))
		messages := f.Take(10)
		if late := time.Since(due); late < 0 || late > time.Second {
			t.Errorf("the last came %v after its time", late)
		}
		counting(f, 0, messages)
	})
}
