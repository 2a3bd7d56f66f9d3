package flow

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestRacingProducersOnThreeNodesFillTheStoreExactly(t *testing.T) {
	f := clustertest.OnSockets(t, sluicetest.Policy(`usage: {store: 100KiB}`))
	var stored atomic.Int64
	var producers sync.WaitGroup
	for node := range 6 {
		p := f.Via(node)
		producers.Go(func() {
			for range 50 {
				_, err := p.Client.Publish(f.Ctx, f.Queue, charged(kib), client.FailWhenFull())
				if err == nil {
					stored.Add(1)
				} else if !errors.Is(err, client.ErrFull) {
					t.Error(err)
				}
			}
		})
	}
	producers.Wait()
	testkit.Equal(f, "messages stored", stored.Load(), 100)

	f.Cluster.Restart()
	for node := range 3 {
		awaitUsed(f.Via(node), 100*kib, 0)
	}
	f.Refused(try(f, overhead, client.FailWhenFull()), "store_full", "store")
	f.Drain(100)
	awaitUsed(f, 0, 0)
}

func TestStoreAndTempFillApart(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`{usage: {store: 4KiB, temp: 2KiB}, queues: {">": {when_full: fail}}}`))
		fill(f, 2, kib, client.NonPersistent())
		f.Refused(try(f, kib, client.NonPersistent()), "temp_full", "temp")
		fill(f, 4, kib)
		f.Refused(try(f, kib), "store_full", "store")
		awaitUsed(f, 4*kib, 2*kib)

		f.Take(1)
		f.Refused(try(f, kib), "store_full", "store")
		f.Must(try(f, kib, client.NonPersistent()))
	})
}

func TestAMessageIsChargedOnceWhereverItWaits(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`backoff: 1h, retry_queue: QUEUE.retry`)
		const each = int64(overhead + len("body"+"key"+"name"+"value"))
		for range 4 {
			f.Publish("body", client.Key("key"), client.Header("name", "value"))
		}
		awaitUsed(f, 4*each, 0)
		f.Set(`usage: {store: 1}`) // whatever moves or frees a message needs no room

		inbox := f.Inbox(client.ManualAck())
		f.Confirmed(testkit.Receive(f, inbox).Nack(errors.New("to the retry queue")))
		f.Confirmed(testkit.Receive(f, inbox).Nack(client.Hopeless(errors.New("to the dead letters"))))
		f.Confirmed(testkit.Receive(f, inbox).Nack(client.Snooze(time.Hour)))
		last := testkit.Receive(f, inbox)
		awaitUsed(f, 4*each, 0)

		f.Confirmed(last.Ack())
		awaitUsed(f, 3*each, 0)
		f.Purge()
		awaitUsed(f, 2*each, 0)
		f.At(".retry").Purge()
		f.At(".dead").Manage("DELETE", "")
		awaitUsed(f, 0, 0)
	})
}

func TestLimitsChangeWhileRunning(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`usage: {store: 4KiB}`))
		fill(f, 4, kib)
		waiting := f.Begin(charged(kib))
		f.BlockedBy("store_full", "store")
		f.Set(`usage: {store: 5KiB}`)
		f.Confirmed(waiting)

		f.Set(`usage: {store: 2KiB}`)
		f.AwaitHolding(holding{Ready: 5})
		f.Take(3)
		f.Refused(try(f, kib, client.FailWhenFull()), "store_full", "store")

		waiting = f.Begin(charged(2 * kib))
		f.BlockedBy("store_full", "store")
		f.Set(`usage: {store: 1KiB}`)
		_, err := waiting.Wait(f.Ctx)
		f.Refused(err, "too_large", "store")
	})
}

func TestDefaultsFitTheDiskAndALargerLimitIsWarnedAbout(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		testkit.AwaitEqual(f, "having a default", true, func() bool { return f.Usage().Store.Limit > 0 })
		u := f.Usage()
		if u.Temp.Limit == 0 || u.Store.Limit+u.Temp.Limit > u.Disk.Free || len(u.Warnings) > 0 {
			t.Fatalf("the defaults do not fit: %+v", u)
		}
		f.Set(`usage: {store: 900TiB}`)
		if warnings := strings.Join(f.Usage().Warnings, "\n"); !strings.Contains(warnings, `the disk of node "n1"`) {
			t.Fatalf("the warnings are %q", warnings)
		}
	})
}

func TestWhenOneOfTwoLimitsClearsTheOtherIsNamed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`usage: {store: 4KiB}`))
		f.Configure(`store_limit: 2KiB`)
		fill(f, 2, kib)
		fill(f.At(".other"), 2, kib)
		waiting := f.Begin(charged(kib))
		f.BlockedBy("store_full", "store")

		f.At(".other").Drain(2)
		f.BlockedBy("queue_full", f.Queue)
		f.AwaitHolding(holding{Ready: 2})
		f.Must(try(f.At(".other"), kib))

		f.Take(1)
		f.Confirmed(waiting)
	})
}

func TestWhatCanNeverFitIsRefusedAtOnce(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`usage: {store: 8KiB, temp: 2KiB}`))
		capped := f.At(".capped")
		capped.Configure(`store_limit: 4KiB`)
		f.Refused(try(f, 8*kib+1), "too_large", "store")
		f.Refused(try(f, 2*kib+1, client.NonPersistent()), "too_large", "temp")
		f.Refused(try(capped, 4*kib+1), "too_large", capped.Queue)

		f.Refused(commit(f, 9, kib), "too_large", "store")
		f.Refused(commit(capped, 5, kib), "too_large", capped.Queue)
		awaitUsed(f, 0, 0)
		f.Must(try(f, 8*kib))
	})
}

func TestStragglersBlockNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		messages, every := clustertest.Size(2000, 20_000, 1<<20), clustertest.Size[uint64](100, 1000, 10_000)
		f := clustertest.OneNode(t)
		f.Set(`usage: {store: ` + strconv.Itoa(messages/10*kib) + `}`)
		f.Consume(func(_ context.Context, m *client.Message) error {
			switch m.ID % (3 * every) {
			case 0: // stays unacked
			case every:
				return client.Snooze(time.Hour)
			case 2 * every:
				return client.Hopeless(errors.New("a straggler"))
			default:
				m.Ack()
			}
			return nil
		}, client.ManualAck())
		fill(f, messages, kib)
		awaitUsed(f, int64(messages)/int64(every)*kib, 0)
	})
}

func TestOnlyAMemoryCursorWithFlowControlStopsAtTheMemoryLimit(t *testing.T) {
	t.Parallel()
	for settings, holds := range map[string]int64{
		`cursor: memory`: 4,
		`cursor: memory, producer_flow_control: false`: 10,
		`cursor: disk`:                      10,
		`cursor: memory, store_limit: 3KiB`: 3,
		`cursor: memory, producer_flow_control: false, store_limit: 6KiB`: 6,
	} {
		t.Run(settings, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := clustertest.OneNode(t)
				f.Configure(`memory_limit: 4KiB, when_full: fail, ` + settings)
				fill(f, int(holds), kib)
				if holds < 10 {
					f.Refused(try(f, kib), "queue_full", f.Queue)
				}
				testkit.Equal(f, "bytes held", f.Info().Bytes, holds*kib)
			})
		})
	}
}

func TestALimitUnderAPatternIsForEachQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.At(".>").Configure(`store_limit: 1KiB, when_full: fail`)
		f.At(".big").Configure(`store_limit: 2KiB`)
		for suffix, holds := range map[string]int{".a": 1, ".b.c": 1, ".big": 2} {
			fill(f.At(suffix), holds, kib)
			f.Refused(try(f.At(suffix), kib), "queue_full", f.Queue+suffix)
		}
	})
}
