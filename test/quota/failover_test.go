package quota

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func (f *fixture) leader() int { return slices.Index(f.Cluster.Nodes(), f.Cluster.Leader()) }

func TestAQuotaHoldsWhenTheLeaderDiesMidway(t *testing.T) {
	f := newFixture(clustertest.OnSockets(t), `quotas: {api: {algorithm: sliding-window, rate: 100/h}}`)
	const callers = 10
	leader := f.Cluster.Leader()
	var admitted atomic.Int64
	var running sync.WaitGroup
	for i := range callers {
		running.Go(func() {
			for range 1000 / callers {
				_, err := f.via(i).TryAcquire(f.Ctx, "api", 1)
				if err == nil && admitted.Add(1) == 40 {
					leader.Kill()
				} else if errors.Is(err, client.ErrUnavailable) {
					time.Sleep(50 * time.Millisecond)
				} else if err != nil && !errors.Is(err, client.ErrQuotaExceeded) {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	// A grant whose answer died with the leader is spent, and each caller had one at most.
	if got := admitted.Load(); got > 100 || got < 100-callers {
		t.Errorf("%d of 1,000 were admitted, want at most 100, and few less", got)
	}
}

func TestWhatIsSpentStaysSpentThroughAFailoverAndARestart(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  bucket: {rate: 3/d, per: key}
  window: {algorithm: sliding-window, rate: 3/d}`)
		f.expectAdmitted(3, 3, "bucket,window", "ann")
		f.Cluster.Leader().Kill()
		for range 2 {
			f.Cluster.Leader()
			f.catchUp()
			f.expectAdmitted(0, 3, "bucket", "ann")
			f.expectAdmitted(0, 3, "window", "")
			f.Cluster.Restart()
		}
		f.expectAdmitted(3, 4, "bucket", "bob")
	})
}

func TestADeadNodesPermitsAndPlacesAreGivenUp(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 2}}`)
		dying := f.leader()
		doomed := f.Cluster.Nodes()[dying].Dial()
		lost, kept := f.hold(doomed, "pool"), f.hold(f.via(dying+1), "pool")
		f.joinLineUntil(f.Ctx, doomed, "pool", 1)
		next := f.joinLine(dying+2, "pool", 1)

		f.Cluster.Nodes()[dying].Kill()
		testkit.Receive(f, lost.Lost())
		f.Must(testkit.Receive(f, next).err)
		select {
		case <-kept.Lost():
			t.Log("the election took so long that the survivors ended their sessions")
		default:
			f.expectAdmitted(0, 3, "pool", "")
		}
	})
}

func TestMessagesThatWaitOnAQuotaWakeAfterARestartOfTheCluster(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
queues: {jobs: {delivery_quota: [shop]}}
quotas: {shop: {rate: 1/2s, per: key, overrides: {slow: {rate: 1/d}}}}`)
		f.publish("jobs", "slow", 2)
		f.publish("jobs", "fast", 3)
		began := time.Now()
		arrivals := f.consume("jobs", 1, nil)
		testkit.Until(f, "the first of each key is acked", func() bool { return f.queue("jobs").Acked >= 2 })

		f.Cluster.Restart()
		testkit.Until(f, "the others of the faster key are", func() bool { return f.queue("jobs").Acked >= 4 })
		f.notBefore(began, 4*time.Second, "three deliveries at one in 2 s")
		if got := arrivals.count("slow"); got != 1 {
			t.Errorf("the key with one a day got %d", got)
		}
	})
}
