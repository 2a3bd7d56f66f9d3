package erasure

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

const fromSnapshot = "catching up from a snapshot"

func TestPurgeDeleteAndRestartLeaveNothingInRealDirectories(t *testing.T) {
	for _, logStore := range []string{"wal", "bolt"} {
		t.Run(logStore, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				r := start(t, 3, func(m *machine) { m.dir, m.logStore = t.TempDir(), logStore })
				restart := func() {
					for _, m := range r.machines {
						m.kill()
					}
					r.boot(r.machines...)
				}
				s := r.plantEverywhere(100)
				r.Purge()
				r.Manage(http.MethodDelete, "")
				restart()
				r.awaitErased(s, usual, r.machines...)
				restart()
				r.On("others").Drain(100)
				r.expectUnharmed()
			})
		})
	}
}

func TestAnIdleClusterErasesOnceAndThenWritesNothing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		s := r.plantEverywhere(100)
		r.Purge()
		r.awaitErased(s, usual, r.machines...)

		_, followers := r.roles()
		followers[0].kill()
		time.Sleep(settled)
		r.boot(followers[0])
		time.Sleep(usual)
		for _, m := range r.machines {
			m.writes.Store(0)
		}
		time.Sleep(2 * time.Minute)
		for _, m := range r.machines {
			testkit.Equal(t, "the writes of "+m.name, m.writes.Load(), 0)
			testkit.Equal(t, "the erasures of "+m.name, m.logged(erasedLine), 1)
			testkit.Equal(t, "the snapshots sent to "+m.name, m.logged(fromSnapshot), 0)
		}
		r.expectUnharmed()
	})
}

func TestWhatWasAckedBeforeAPurgeGoesWithIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 1, inMemory)
		acked := r.plantEverywhere(10)
		r.Drain(10)
		time.Sleep(2 * usual)
		r.machines[0].expectIn(acked, "")
		r.Publish("the last")
		r.Purge()
		r.awaitErased(acked, usual, r.machines...)
	})
}

func TestDeletingAQueueErasesLargeDelayedAndUnackedMessages(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 1, inMemory)
		s := r.plant(5)
		ctx, cancel := context.WithCancel(r.Ctx)
		defer cancel()
		go r.Client.Consume(ctx, r.Queue, clustertest.Ack, client.ManualAck()) //nolint:errcheck // it ends with its queue
		r.AwaitHolding(clustertest.Holding{Unacked: 5})
		r.Publish(s.body, client.Key(s.key), client.Delay(time.Hour))
		r.Publish(s.body+strings.Repeat("x", 9<<20), client.Key(s.key), client.Header("card", s.header), client.Delay(time.Hour))
		time.Sleep(settled)
		r.machines[0].expectIn(s, "raft", "raft/large", "state")
		r.Manage(http.MethodDelete, "")
		r.awaitErased(s, usual, r.machines...)
	})
}

func TestAPowerCutAtAnySyncOfAnErasureOnlyDelaysIt(t *testing.T) {
	for syncs, done := 1, false; !done; syncs += testkit.Size(17, 3) {
		t.Run(fmt.Sprint("at sync ", syncs), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				done = true // unless this one finds a sync to strike at
				r := start(t, 1, inMemory)
				m, s := r.machines[0], r.plantEverywhere(10)
				r.Purge()
				time.Sleep(settled)
				var seen atomic.Int64
				var fork atomic.Pointer[memdisk.Disk]
				disk := m.disk
				m.beforeSync.Store(new(func() {
					if seen.Add(1) == int64(syncs) {
						fork.Store(disk.Fork())
					}
				}))
				r.awaitErased(s, usual, m)
				if done = fork.Load() == nil; done {
					return
				}
				m.cutPower(fork.Load(), uint64(syncs))
				r.boot(m)
				time.Sleep(usual)
				testkit.Equal(t, "the files that hold the markers", fmt.Sprint(m.holding(s)), "[]")
				r.On("others").Drain(10)
				testkit.Equal(t, "reports of damage", m.logged("damaged"), 0)
			})
		})
	}
}

func TestAFollowerThatIsDownHoldsNobodyBackAndErasesWhenItReturns(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		s := r.plantEverywhere(100)
		leader, followers := r.roles()
		followers[0].kill()
		r.Purge()
		r.awaitErased(s, time.Minute+usual, leader, followers[1])
		followers[0].expectIn(s, "raft", "state", "snapshots")
		r.boot(followers[0])
		r.awaitErased(s, usual, followers[0])
		testkit.Equal(t, "the snapshots that it was sent", followers[0].logged(fromSnapshot), 1)
		r.expectUnharmed()
	})
}

func TestAFollowerThatRestartsBesideAPurgeNeedsNoSnapshot(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		s := r.plantEverywhere(100)
		_, followers := r.roles()
		followers[0].kill()
		r.Purge()
		time.Sleep(40 * time.Second)
		r.boot(followers[0])
		r.awaitErased(s, usual, r.machines...)
		testkit.Equal(t, "the snapshots that it was sent", followers[0].logged(fromSnapshot), 0)
	})
}

func TestANodeErasesASnapshotThatItIsSent(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		leader, followers := r.roles()
		away := followers[0]
		away.kill()
		s := r.plant(10)
		earlier := r.On("earlier")
		earlier.Publish("purged first")
		time.Sleep(settled)
		earlier.Purge()
		testkit.Until(t, "the leader has trimmed its log", func() bool { return leader.logged(erasedLine) > 0 })

		r.Purge()
		r.boot(away)
		testkit.Equal(t, "the snapshots that it was sent", away.logged(fromSnapshot), 1)
		away.expectIn(s, "snapshots")
		r.awaitErased(s, usual, away)
	})
}

func TestAFollowerThatLagsHoldsTheLeaderBackOnlyWithinTheLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		s := r.plantEverywhere(10)
		leader, followers := r.roles()
		slow := followers[0]
		// Its disk takes one append a second, of at most 16 entries, and there are more.
		slow.beforeSync.Store(new(func() { time.Sleep(time.Second) }))
		via := r.dial(leader)
		for range 16 * 420 {
			via.On("others").Publish("stays")
		}
		via.Purge()
		began := time.Now()
		r.awaitErased(s, usual, followers[1])
		r.awaitErased(s, limit-time.Since(began), leader)
		testkit.Equal(t, "the times that the leader gave up waiting", leader.logged("has to begin again"), 1)
		slow.beforeSync.Store(nil)
		r.awaitErased(s, 2*usual, slow)
		r.expectUnharmed()
	})
}

func TestABackupThatStallsIsCutOffWithinTheLimitAndNotAgain(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 1, inMemory)
		m, s := r.machines[0], r.plantEverywhere(10)
		for range 3 { // more than the sockets hold, in several tables
			r.On("others").Publish(strings.Repeat(rand.Text(), 100_000))
			time.Sleep(settled)
		}
		web := &http.Transport{DialContext: r.fabric.Host(loopback).DialContext}
		defer web.CloseIdleConnections()
		request, err := http.NewRequestWithContext(r.Ctx, http.MethodGet, "http://"+netip.AddrPortFrom(m.addr, httpPort).String()+"/v1/backup", nil)
		r.Must(err)
		backup, err := web.RoundTrip(request)
		r.Must(err)
		defer backup.Body.Close()

		r.Purge()
		for began := time.Now(); m.logged(erasedLine) == 0 && time.Since(began) < limit; time.Sleep(time.Second) {
			_, err := io.CopyN(io.Discard, backup.Body, 8<<10)
			r.Must(err)
		}
		r.awaitErased(s, 0, m)
		testkit.Equal(t, "the times that the node gave up waiting", m.logged("has to begin again"), 1)
		if _, err := io.Copy(io.Discard, backup.Body); err == nil {
			t.Error("the backup seems whole")
		}

		again, err := web.RoundTrip(request)
		r.Must(err)
		defer again.Body.Close()
		r.Publish("purged during the next try")
		r.Purge()
		for began := time.Now(); time.Since(began) < limit; time.Sleep(time.Second) {
			_, err := io.CopyN(io.Discard, again.Body, 8<<10)
			r.Must(err)
		}
		_, err = io.Copy(io.Discard, again.Body)
		r.Must(err)
		testkit.Until(t, "the erasure that waited", func() bool { return m.logged(erasedLine) == 2 })
		r.expectUnharmed()
	})
}

func TestPurgesEverySecondUnderTrafficAreErasedInBatches(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const seconds = 200
		r := start(t, 3, inMemory)
		var published, consumed atomic.Int64
		traffic := r.On("traffic")
		traffic.Consume(func(context.Context, *client.Message) error {
			consumed.Add(1)
			return nil
		})
		ctx, stop := context.WithCancel(r.Ctx)
		var producing sync.WaitGroup
		defer producing.Wait()
		defer stop()
		producing.Go(func() {
			for testkit.Sleep(ctx, 100*time.Millisecond) == nil {
				began := time.Now()
				if _, err := r.Client.Publish(r.Ctx, traffic.Queue, make([]byte, 2<<10)); err != nil || time.Since(began) > 0 {
					t.Errorf("a publish waited %v and gave %v", time.Since(began), err)
				}
				published.Add(1)
			}
		})

		var secrets []secret
		for range seconds {
			s := r.plant(1)
			time.Sleep(time.Second / 2)
			if secrets = append(secrets, s); len(secrets) == 1 {
				r.machines[0].expectIn(s, "raft")
			}
			r.Purge()
			time.Sleep(time.Second / 2)
		}
		for _, m := range r.machines {
			for _, s := range secrets[:seconds-90] {
				if files := m.holding(s); files != nil {
					t.Fatalf("what was purged over 90 s ago is still in %v of %s", files, m.name)
				}
			}
			if erasures := m.logged(erasedLine); erasures > 1+seconds/60 {
				t.Errorf("%s erased %d times", m.name, erasures)
			}
			testkit.Equal(t, "the snapshots sent to "+m.name, m.logged(fromSnapshot), 0)
		}
		stop()
		producing.Wait()
		testkit.AwaitEqual(t, "the messages consumed", published.Load(), consumed.Load)
		r.expectUnharmed()
	})
}

func TestFilesThatARebuildSetAsideStayUntilTheyHoldSomethingPurged(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := start(t, 3, inMemory)
		first := r.plant(1)
		r.Purge()
		r.awaitErased(first, usual, r.machines...)
		s := r.plantEverywhere(10)

		_, followers := r.roles()
		m := followers[0]
		m.kill()
		r.Must(m.disk.RemoveAll(filepath.Join(m.dir, "raft", "wal")))
		m.start()
		testkit.Receive(t, m.node.Done())
		m.kill()
		r.boot(m)
		testkit.Until(t, "it has erased the snapshot that it was sent", func() bool { return m.logged(erasedLine) == 2 })
		m.expectIn(s, "set-aside")

		r.Purge()
		testkit.Until(t, "it has erased again", func() bool { return m.logged(erasedLine) == 3 })
		r.awaitErased(s, 0, m)
	})
}
