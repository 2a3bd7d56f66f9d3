package send

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// fixture is a connection's streams, and plays their session.
type fixture struct {
	*Streams
	t    *testing.T
	pool *Pool
	// disk holds up each call of the session while it is not nil.
	disk     chan struct{}
	arrivals chan arrival
	requests map[uint64]broker.Request
	done     []string
	failure  *refusal.Error
}

type arrival struct {
	request broker.Request
	seq     uint64
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, pool: NewPool(), arrivals: make(chan arrival, 16), requests: map[uint64]broker.Request{}}
	f.Streams = NewStreams(Config{Session: f, Requests: request.NewTable(), Budget: f.pool.NewBudget(), Fail: func(err *refusal.Error) { f.failure = err }})
	return f
}

func (f *fixture) Publish(r broker.Request, p *broker.Publish) {
	if f.disk != nil {
		<-f.disk
	}
	f.arrivals <- arrival{r, p.Seq}
}

func (f *fixture) Commit(broker.Request, *broker.Transaction) {
	f.t.Error("one message became a transaction")
}

func (f *fixture) add(name string, size int) {
	f.Add("s", &Publish{Messages: []message.Message{{Body: make([]byte, size)}}, Done: func(*refusal.Error) {
		f.done = append(f.done, name)
	}})
}

// expect checks the numbers of the publishes that the session has got since the last call.
func (f *fixture) expect(want ...uint64) {
	f.t.Helper()
	synctest.Wait()
	var got []uint64
	for len(f.arrivals) > 0 {
		a := <-f.arrivals
		got, f.requests[a.seq] = append(got, a.seq), a.request
	}
	testkit.Equal(f.t, "what the session got", fmt.Sprint(got), fmt.Sprint(want))
}

func (f *fixture) tell(event broker.Event) { f.config.Requests.Dispatch([]broker.Event{event}, nil) }

func (f *fixture) reply(seq uint64, err *refusal.Error) {
	f.tell(&broker.Reply{Request: f.requests[seq], Err: err})
}

// awaiting starts an Await, and returns whether it still waits.
func (f *fixture) awaiting() func() bool {
	returned := make(chan struct{}, 1)
	go func() {
		f.Await(f.t.Context(), "s")
		returned <- struct{}{}
	}()
	return func() bool {
		synctest.Wait()
		return len(returned) == 0
	}
}

func TestAPublishThatReadsTheDiskHoldsUpNoReply(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := newFixture(t)
		f.add("first", 1)
		f.expect(1)
		f.disk = make(chan struct{})
		go f.add("second", 1)
		f.expect()
		f.reply(1, nil)
		testkit.Equal(t, "answered", fmt.Sprint(f.done), "[first]")
		close(f.disk)
		f.expect(2)
	})
}

func TestNothingOvertakesAPublishThatReadsTheDisk(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := newFixture(t)
		f.add("fills the window", broker.InitialWindow)
		f.add("waits", 1)
		f.expect(1)
		f.disk = make(chan struct{})
		go f.reply(1, nil)
		f.expect()
		waits := f.awaiting()
		testkit.Equal(t, "the reader waits while the broker lacks a publish", waits(), true)
		f.add("follows", 1) // it would wait for the disk too, if it went to the session
		close(f.disk)
		f.expect(2, 3)
		testkit.Equal(t, "the reader waits", waits(), false)
	})
}

func TestWhatIsShedIsSentAgainInOrderAfterAPause(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, shed := newFixture(t), refusal.New(refusal.Overloaded, "no memory")
		f.add("a", 1)
		f.add("b", 1)
		f.expect(1, 2)
		f.reply(1, shed)
		f.add("c", 1)
		time.Sleep(2 * overloadPause)
		f.expect()
		f.reply(2, shed)
		f.expect()
		time.Sleep(overloadPause)
		f.expect(1, 2, 3)
		for seq := range uint64(3) {
			f.reply(seq+1, nil)
		}
		testkit.Equal(t, "answered", fmt.Sprint(f.done), "[a b c]")
		testkit.Equal(t, "drained", f.Drain(t.Context()), true)
		testkit.Equal(t, "bytes left in the pool", f.pool.used.Load(), 0)
	})
}

func TestABlockedStreamStopsTheReaderOnlyWhileTheBudgetIsSpent(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := newFixture(t)
		other := f.pool.NewBudget()
		other.Charge(poolBytes)
		f.add("blocked", 1)
		f.add("buffered", ownBytes)
		f.expect(1)
		waits := f.awaiting()
		f.tell(&broker.Blocked{Request: f.requests[1]})
		testkit.Equal(t, "the reader waits while the pool is full", waits(), true)
		other.Refund(poolBytes)
		testkit.Equal(t, "the reader waits once it is not", waits(), false)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		testkit.Equal(t, "drained", f.Drain(ctx), false)
		f.Close()
		testkit.Equal(t, "bytes left in the pool", f.pool.used.Load(), 0)
	})
}

func TestAPortKeepsABoundedAmountOfLargeSendsThatWereShed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := newFixture(t)
		f.pool.NewBudget().Charge(overflowBytes)
		began := time.Now()
		f.pool.Pause(t.Context())
		testkit.Equal(t, "the pause", time.Since(began), maxPause)

		f.add("small", 100)
		f.expect(1)
		f.reply(1, &refusal.Error{Code: refusal.Overloaded})
		time.Sleep(overloadPause)
		f.expect(1)
		f.reply(1, nil)
		testkit.Equal(t, "the failure after a small one", f.failure, nil)

		f.add("large", ownBytes)
		f.expect(2)
		f.reply(2, &refusal.Error{Code: refusal.Overloaded})
		testkit.Equal(t, "the failure after a large one", f.failure, errOverflow)
		testkit.Equal(t, "what was answered", fmt.Sprint(f.done), "[small large]")
		testkit.Equal(t, "the pool", f.pool.used.Load(), overflowBytes)
	})
}
