package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// The leader dies with publishes and transactions in each state: stored and not confirmed, sent and not
// received, and waiting for the window.
func (s suite) failover(t *testing.T) {
	c := startCluster(t, 3)
	leader := c.Leader()
	s.play(t, func(s *scene) {
		way := newRoute(s, leader, c.Others(leader)[0])
		r := s.connect(way.servers(), patient())
		queue, left, right, in, out := s.own("q"), s.own("left"), s.own("right"), s.own("in"), s.own("out")
		commit := func(body string) *call {
			return r.start("commit", fields{"queue": []string{left, right, left}, "body": []string{body + "1", body, body + "2"}})
		}
		published := func(queue string, count int) {
			c.await(s, "queues/"+queue, fmt.Sprint(count, " published"), func(q counts) bool { return q.Published >= count })
		}
		bodies := numbered("m", 600)
		sends := r.sendAll(queue, bodies[:100])
		ids := confirmed(sends)
		c.publish(s, in, "stored", "lost")
		k := r.consume(in, fields{"concurrency": 2})
		handlers := map[string]handler{}
		for range 2 {
			h := k.take()
			handlers[h.Get("body")] = h
		}

		way.first.ToClient.Shut()
		sends = r.sendAll(queue, bodies[100:120])
		storedCommit, storedMove := commit("stored"), handlers["stored"].forward(out)
		published(queue, 120)
		published(right, 1)
		published(out, 1)
		way.first.ToServer.Shut()
		lostCommit, lostMove := commit("lost"), handlers["lost"].forward(out)
		sends = append(sends, r.sendAll(queue, bodies[120:])...)
		s.face()
		way.first.Cut()
		way.open()

		ids = append(ids, confirmed(sends)...)
		s.same("the confirmed ids", ids, c.holds(s, queue, bodies...))
		storedCommit.ok()
		lostCommit.ok()
		c.holds(s, left, "stored1", "stored2", "lost1", "lost2")
		c.holds(s, right, "stored", "lost")

		storedMove.ok()
		lostMove.refused("lease_expired")
		handlers["stored"].finish("done")
		again := k.take()
		s.has(again.event, fields{"body": "lost", "id": handlers["lost"].Get("id"), "redelivered": 1})
		handlers["lost"].finish("fail")
		again.forward(out).ok()
		again.finish("done")
		c.holds(s, out, "stored", "lost")
		c.drained(s, in, 2)
	}, leader.Kill)
}

// patient keeps a client from giving up on an election that a busy machine has slowed.
func patient() fields { return fields{"give_up_ms": patience.Milliseconds()} }

// Each node stops in turn, while messages go through a transaction and a handler under a permit. A blocked publish
// and a waiting caller move along, and keep no node from stopping.
func (s suite) rollingRestart(t *testing.T) {
	c := startCluster(t, 3, "--drain-timeout", patience.String())
	var restarts []func()
	for _, n := range c.Nodes {
		restarts = append(restarts, func() {
			testkit.Equal(t, "the exit status of "+n.Name, n.Terminate().Status, 0)
			n.Start()
			n.WaitReady()
		})
	}
	s.play(t, func(s *scene) {
		r := s.connect(c.Servers(), patient())
		in, out := s.own("in"), s.own("out")
		quota := c.quota(s, "one", fields{"algorithm": "concurrency", "limit": 1})
		movers, finishers := r.consume(in, fields{"concurrency": 3}), r.consume(out, fields{"concurrency": 3})
		full, filling := c.fullQueue(s)
		slow := c.quota(s, "slow", fields{"rate": "1/1h"})
		r.start("acquire", fields{"quota": slow}).ok()
		blocked, waiting := r.sendAll(full, numbered("b", 3)), r.start("acquire", fields{"quota": slow, "wait_ms": 10 * time.Hour.Milliseconds()})
		rounds := 0
		const batch = 8
		// midway runs while the permit is held, handlers are at work, and messages wait for them.
		round := func(midway func()) {
			rounds++
			bodies := numbered(strconv.Itoa(rounds)+".", batch)
			held := r.hold(quota)
			sends := r.sendAll(in, bodies)
			for i := range batch {
				h := movers.take()
				if i == batch/2 {
					midway()
				}
				h.forward(out).ok()
				h.finish("done")
			}
			confirmed(sends)
			s.same("the messages of a round", slices.Sorted(slices.Values(finishers.takeAll(batch))), bodies)
			held.quiet()
			held.release()
		}
		linger := func() { time.Sleep(20 * time.Millisecond) }
		for _, n := range c.Nodes {
			var restarted <-chan struct{}
			round(func() {
				restarted = s.invite()
				testkit.Until(s, n.Name+" is stopping", func() bool { return closed(restarted) || n.Get("/readyz", new(struct{})) != nil })
				linger()
			})
			for !closed(restarted) {
				round(linger)
			}
		}
		round(linger)
		blocked[0].pending()
		waiting.pending()
		c.set(s, "queues", full, fields{"store_limit": "1MiB"})
		c.set(s, "quotas", slow, fields{"rate": "1000/s"})
		waiting.ok()
		confirmed(blocked)
		c.holds(s, full, append(filling, numbered("b", 3)...)...)
		movers.stop()
		finishers.stop()
		for _, queue := range []string{in, out} {
			testkit.Equal(s, "failed attempts in "+queue, c.drained(s, queue, rounds*batch).Failed, 0)
		}
	}, restarts...)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// The leader keeps its connections and answers nothing. Later it wakes, with requests in its sockets.
func (s suite) frozenNode(t *testing.T) {
	c := startCluster(t, 3)
	leader := c.Leader()
	s.play(t, func(s *scene) {
		way := newRoute(s, leader, c.Others(leader)[0])
		r := s.connect(way.servers(), patient())
		queue, jobs := s.own("q"), s.own("jobs")
		rate := c.quota(s, "rate", fields{"rate": "100/h"})
		c.publish(s, jobs, "started")
		k := r.consume(jobs)
		started := k.take()

		s.face()
		froze := time.Now()
		way.open()
		bodies := numbered("m", 200)
		sends, acquire := r.sendAll(queue, bodies), r.start("acquire", fields{"quota": rate, "wait_ms": patience.Milliseconds()})
		testkit.Until(s, "the client tries another node", func() bool { return way.second.Accepted() > 0 })
		// Heartbeats alone take two to three periods, and a client's own ping about a second.
		if waited := time.Since(froze); waited >= 2*5*time.Second {
			s.Errorf("the client looked for another node only after %v", waited)
		}
		ids := confirmed(sends)
		acquire.ok()
		started.finish("done")
		again := k.take()
		s.has(again.event, fields{"id": started.Get("id"), "redelivered": 1, "attempt": 1})
		again.finish("done")

		s.face()
		ids = append(ids, r.publish(queue, "last").ok().Get("id"))
		s.same("the confirmed ids", ids, c.holds(s, queue, append(bodies, "last")...))
		c.drained(s, jobs, 1)
		k.stop()
	}, leader.Freeze, func() {
		leader.Thaw()
		leader.WaitReady()
	})
}

// A follower dies, with permits, a reservation and a caller who waits.
func (s suite) lostPermits(t *testing.T) {
	c := startCluster(t, 3)
	leader := c.Leader()
	doomed := c.Others(leader)[0]
	s.play(t, func(s *scene) {
		way := newRoute(s, doomed, leader)
		r, other := s.connect(way.servers(), patient()), s.connect(only(leader.Addr()), patient())
		pool := c.quota(s, "pool", fields{"algorithm": "concurrency", "limit": 1})
		taken := c.quota(s, "taken", fields{"algorithm": "concurrency", "limit": 1})
		tokens := c.quota(s, "tokens", fields{"rate": "1000/1000h", "algorithm": "sliding-window"})
		held, reserved := r.hold(pool), r.hold(tokens, fields{"n": 800, "reserve": 1})
		other.start("hold", fields{"quota": pool}).refused("quota_exceeded")
		ahead := other.hold(taken)
		waiting := r.start("hold", fields{"quota": taken, "wait_ms": patience.Milliseconds()})
		c.await(s, "quotas/"+taken, "one waiting", func(q counts) bool { return q.Waiting == 1 })
		held.quiet()

		s.face()
		way.open()
		held.event("lost")
		heir := other.hold(pool)
		held.release()
		reserved.settle(100).ok()
		s.has(other.start("acquire", fields{"quota": tokens, "n": 1}).ok(), fields{"remaining": 899})
		r.start("hold", fields{"quota": pool}).refused("quota_exceeded") // the late release freed nobody else's room
		heir.quiet()

		waiting.pending()
		ahead.release()
		waiting.ok()
	}, doomed.Kill)
}

// Grants that were charged and never heard of are asked for again, and charged once.
func (s suite) lostGrants(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()), patient())
		api := c.quota(s, "api", fields{"rate": "10/1000h", "algorithm": "sliding-window"})
		way.ToClient.Shut()
		var calls []*call
		for range 10 {
			calls = append(calls, r.start("acquire", fields{"quota": api}))
		}
		c.await(s, "quotas/"+api, "all granted", func(q counts) bool { return q.Admitted == 10 })
		way.Cut()
		way.ToClient.Open()
		confirmed(calls)
		r.start("acquire", fields{"quota": api}).refused("quota_exceeded")
	})
}

// A release is not waited for, and the client's next try must find its room all the same.
func (s suite) callsInARow(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()))
		pool := c.quota(s, "pool", fields{"algorithm": "concurrency", "limit": 1})
		held := r.hold(pool)
		for range 20 {
			way.ToServer.Shut() // so that both frames arrive together
			held.release()
			held = permit{r.start("hold", fields{"quota": pool})}
			time.Sleep(10 * time.Millisecond)
			way.ToServer.Open()
			held.ok()
		}
	})
}

// A permit that arrives after its caller has left is given back.
func (s suite) latePermit(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()))
		pool := c.quota(s, "pool", fields{"algorithm": "concurrency", "limit": 1})
		way.ToClient.Shut()
		r.start("hold", fields{"quota": pool, "wait_ms": 200, "timeout_ms": 200}).refused("timeout", "outcome_unknown")
		way.ToClient.Open()
		r.hold(pool)
	})
}

// With no node, calls say whether they may have had effect. The client and its consumer outlast the outage.
func (s suite) outage(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()), impatient)
		queue, jobs := s.own("q"), s.own("jobs")
		k := r.consume(jobs)
		way.ToClient.Shut()
		sent := r.send(queue, "sent")
		c.await(s, "queues/"+queue, "it stored", func(q counts) bool { return q.Published == 1 })
		way.ToServer.Shut()
		way.Cut()
		sent.refused("outcome_unknown")
		r.publish(queue, "never sent").refused("unavailable")
		r.start("acquire", fields{"quota": "any"}).refused("unavailable")

		way.ToServer.Open()
		way.ToClient.Open()
		c.publish(s, jobs, "after")
		s.same("the messages", k.takeAll(1), []string{"after"})
		r.publish(queue, "after").ok()
		c.holds(s, queue, "sent", "after")
	})
}

// impatient makes a client give up soon, though not on a node that is merely slow.
var impatient = fields{"give_up_ms": 4000}
