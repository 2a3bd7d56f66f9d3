package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// many is past the sizes at which a client begins to forget idle producers, and to drop notices.
const many = 2000

// One connection publishes to thousands of queues and is cut with all of it unconfirmed. Then it consumes them.
func (s suite) manyQueues(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()), patient())
		groups := numbered(s.own("group"), many/100) // a consumer reads at most 1,024 queues
		inGroup := func(group string) []string { return numbered(group+".", 100) }
		way.ToClient.Shut()
		var sends []*call
		for _, group := range groups {
			for _, queue := range inGroup(group) {
				sends = append(sends, r.send(queue, queue))
			}
		}
		c.await(s, "queues/"+groups[len(groups)-1]+".99", "it stored", func(q counts) bool { return q.Published > 0 })
		way.Cut()
		way.ToClient.Open()
		confirmed(sends)

		var consumers []consumer
		for _, group := range groups {
			consumers = append(consumers, r.consume(group+".>", fields{"concurrency": 4}))
		}
		for i, k := range consumers {
			s.same("the messages", slices.Sorted(slices.Values(k.takeAll(100))), slices.Sorted(slices.Values(inGroup(groups[i]))))
			k.stop()
		}
		var all []counts
		testkit.Must(s, c.get(s, "/v1/queues", &all))
		for _, q := range all {
			if strings.HasPrefix(q.Name, s.own("")) && (q.Published != 1 || q.Acked != 1) {
				s.Fatalf("got %+v; want one published and acked", q)
			}
		}
	})
}

// Thousands of keys are blocked at once. Another passes them, and each goes on in its order.
func (s suite) manyKeys(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		quota := c.quota(s, "quota", fields{"rate": "1/100h", "per": "key", "max_waiting": 2 * many})
		queue := c.queue(s, "q", fields{"publish_quota": []string{quota}})
		r, keys := s.connect(c.addr(), patient()), numbered("k", many)
		sendToEach := func() (sends []*call) {
			for _, key := range keys {
				sends = append(sends, r.send(queue, "", fields{"key": key}))
			}
			return sends
		}
		confirmed(sendToEach())
		second, third := sendToEach(), sendToEach()
		r.send(queue, "passes", fields{"key": "fresh"}).ok()
		for _, send := range second {
			send.pending()
		}

		c.set(s, "quotas", quota, fields{"rate": "100000/s"})
		for i, key := range keys {
			if earlier, later := second[i].ok().number("id"), third[i].ok().number("id"); earlier >= later {
				s.Fatalf("the key %s has message %d stored after message %d", key, earlier, later)
			}
		}
		want := 3*many + 1
		got := c.await(s, "queues/"+queue, fmt.Sprint(want, " published"), func(q counts) bool { return q.Published >= want })
		testkit.Equal(s, "published", got.Published, want)
	})
}

// Thousands of callers wait on one connection, ask again when it is cut, and are each granted once.
func (s suite) manyWaiters(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		// A bucket refuses at once what would come too late, so they may wait longer than it takes to refill.
		quota := c.quota(s, "quota", fields{"rate": "1/1h", "per": "key", "max_waiting": 4 * many})
		way := relayTo(s, c.addr())
		r, keys := s.connect(only(way.Addr()), patient()), numbered("k", many)
		acquireEach := func() (calls []*call) {
			for _, key := range keys {
				calls = append(calls, r.start("acquire", fields{"quota": quota, "key": key, "wait_ms": 10 * time.Hour.Milliseconds()}))
			}
			return calls
		}
		confirmed(acquireEach())
		waiters := acquireEach()
		allWait := func() {
			c.await(s, "quotas/"+quota, "all waiting", func(q counts) bool { return q.Waiting == many })
		}
		allWait()
		way.ToServer.Shut()
		way.Cut()
		c.await(s, "quotas/"+quota, "none waiting", func(q counts) bool { return q.Waiting == 0 })
		way.ToServer.Open()
		allWait()
		r.publish(s.own("q"), "passes").ok()
		for _, waiter := range waiters {
			waiter.pending()
		}

		c.set(s, "quotas", quota, fields{"rate": "100000/s"})
		confirmed(waiters)
		got := c.await(s, "quotas/"+quota, "none waiting", func(q counts) bool { return q.Waiting == 0 })
		testkit.Equal(s, "admitted", got.Admitted, 2*many)
	})
}
