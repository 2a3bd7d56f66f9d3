package reassembly_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/internal/broker/reassembly"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
)

const (
	kib   = 1 << 10
	mib   = 1 << 20
	limit = 16 * mib
)

// sender brings a piece of its bytes after each pause. Once they are sent it stalls.
type sender struct {
	t           *testing.T
	left, piece int
	pause       time.Duration
	interrupted chan struct{}
}

func (s *sender) Read(p []byte) (int, error) {
	var sent <-chan time.Time
	if s.left > 0 {
		sent = time.After(s.pause)
	}
	select {
	case <-sent:
		n := min(len(p), s.left, s.piece)
		s.left -= n
		return n, nil
	case <-s.interrupted:
	case <-s.t.Context().Done():
	}
	return 0, errors.New("interrupted")
}

// send reads a frame of size bytes from s, and releases it.
func (s sender) send(pool *reassembly.Pool, size int) error {
	s.interrupted = make(chan struct{})
	data, release, err := pool.Read(s.t.Context(), reassembly.Sender{
		Reader: &s, Interrupt: func() { close(s.interrupted) }, Waited: func(time.Duration) {},
	}, size)
	if used := pool.Used(); err == nil && (len(data) != size || used < min(size, limit/2) || used > limit) {
		s.t.Errorf("read %d bytes of %d, with %d in use", len(data), size, used)
	}
	if err == nil {
		release()
	}
	return err
}

// timeToSend is how long a sender who never pauses takes.
func timeToSend(t *testing.T, pool *reassembly.Pool, size int) time.Duration {
	began := time.Now()
	testkit.Must(t, sender{t: t, left: size, piece: size}.send(pool, size))
	return time.Since(began)
}

// crowd starts n senders like s, and returns their errors as they come.
func crowd(pool *reassembly.Pool, n, size int, s sender) <-chan error {
	ended := make(chan error, n)
	for range n {
		go func() { ended <- s.send(pool, size) }()
	}
	synctest.Wait()
	return ended
}

func TestAFrameHoldsAtMostTwiceWhatHasArrived(t *testing.T) {
	for _, sent := range []int{0, 1000, 60 * kib, 100 * kib, mib, 4*mib - 1} {
		synctest.Test(t, func(t *testing.T) {
			pool := reassembly.NewPool(limit)
			crowd(pool, 1, 4*mib, sender{t: t, left: sent, piece: sent})
			if used := pool.Used(); used > 2*sent || sent > reassembly.Small && used < sent {
				t.Errorf("%d bytes have arrived, and hold %d", sent, used)
			}
		})
	}
}

func TestNobodyWaitsLongForSendersWhoStallOrTrickle(t *testing.T) {
	for name, c := range map[string]struct {
		crowd, announced int
		sender           sender
		size             int
		most             time.Duration
	}{
		"announced":            {1200, 4 * mib, sender{}, 4 * mib, 0},
		"nearly all":           {1200, 4 * mib, sender{left: 4*mib - 1, piece: mib}, 200 * kib, 0},
		"a trickle":            {120, 4 * mib, sender{left: 4 * mib, piece: 32 * kib, pause: 200 * time.Millisecond}, 200 * kib, 0},
		"nearly all, as large": {120, 4 * mib, sender{left: 4*mib - 1, piece: mib}, 4 * mib, time.Second},
		"nearly all, as small": {1200, 200 * kib, sender{left: 200*kib - 1, piece: mib}, 200 * kib, time.Second},
		"a trickle, as large":  {120, 4 * mib, sender{left: 4 * mib, piece: 32 * kib, pause: 200 * time.Millisecond}, 4 * mib, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				pool := reassembly.NewPool(limit)
				c.sender.t = t
				crowd(pool, c.crowd, c.announced, c.sender)
				time.Sleep(1500 * time.Millisecond)
				if took := timeToSend(t, pool, c.size); took > c.most {
					t.Errorf("a frame waited for %v; want at most %v", took, c.most)
				}
			})
		})
	}
}

func TestAStalledSenderIsCutOffOnlyWhenItsMemoryIsWantedAndIsToldWhy(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		pool := reassembly.NewPool(limit)
		ended := crowd(pool, 3, 4*mib, sender{t: t, left: 4*mib - 1, piece: mib})
		time.Sleep(time.Minute)
		testkit.Equal(t, "those cut off while nobody waits", len(ended), 0)
		testkit.Equal(t, "the wait", timeToSend(t, pool, 2*mib), 0)
		synctest.Wait()
		testkit.Equal(t, "those cut off", len(ended), 1)
		testkit.Equal(t, "the cause", refusal.CodeOf(<-ended), refusal.Overloaded)
	})
}

func TestManyHonestFramesAtOnceAllArriveWithinTheLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		pool, random := reassembly.NewPool(limit), rand.New(rand.NewPCG(1, 2))
		var senders sync.WaitGroup
		for i := range 100 {
			size := reassembly.Small + 1 + random.IntN(3*mib)
			if i%50 == 0 {
				size += limit
			}
			s := sender{t: t, left: size, piece: 64*kib + random.IntN(mib), pause: time.Duration(random.IntN(100)) * time.Millisecond}
			senders.Go(func() {
				if err := s.send(pool, size); err != nil {
					t.Errorf("a frame of %d bytes: %v", size, err)
				}
			})
		}
		senders.Wait()
		testkit.Equal(t, "the memory in use", pool.Used(), 0)
	})
}

func TestAFrameOfUnknownSizeEndsWithItsSender(t *testing.T) {
	pool := reassembly.NewPool(limit)
	for _, size := range []int{0, 1, reassembly.Small, reassembly.Small + 1, mib + 7} {
		want := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		got, release, err := pool.Read(t.Context(), reassembly.Sender{Reader: bytes.NewReader(want)}, 4*mib)
		testkit.Must(t, err)
		release()
		testkit.Equal(t, "whether it came whole", bytes.Equal(got, want), true)
		testkit.Equal(t, "the memory in use", pool.Used(), 0)
	}
}
