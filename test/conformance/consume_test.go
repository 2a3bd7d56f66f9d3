package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// What a stuck consumer has not started moves to an idle one, of another language, and runs once.
func (s suite) recall(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		const total, quick = 900, 600
		queue, bodies := s.own("q"), numbered("m", total)
		c.publish(s, queue, bodies...)
		// A consumer that was fast has been sent far ahead when it gets stuck.
		first := s.connect(c.addr()).consume(queue, fields{"skip": quick})
		stuck := first.take()
		s.has(stuck.event, fields{"body": bodies[quick]})
		c.await(s, "queues/"+queue, "some unstarted", func(q counts) bool { return q.Acked == quick && q.Unacked > 1 })

		second := s.with(s.next).connect(c.addr()).consume(queue)
		var moved []string
		for range total - quick - 1 {
			h := second.take()
			s.has(h.event, fields{"attempt": 1, "redelivered": ""})
			moved = append(moved, h.Get("body"))
			h.finish("done")
		}
		s.same("the messages that moved", slices.Sorted(slices.Values(moved)), bodies[quick+1:])
		stuck.finish("done")
		c.drained(s, queue, total)
		first.stop()
		second.stop()
	})
}

// Each verdict brings a message back in its own way.
func (s suite) verdicts(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		queue := c.queue(s, "q", fields{"backoff": "10ms"})
		r := s.connect(c.addr())
		id := r.publish(queue, "again", fields{"key": "ann"}).ok().Get("id")
		k := r.consume(queue)
		h := k.take()
		const pause = 300 * time.Millisecond
		for _, step := range []struct {
			verdict string
			attempt int
			pause   time.Duration
		}{{"release", 1, 0}, {"snooze", 1, pause}, {"fail", 2, 0}, {"snooze_key", 2, pause}, {"throw", 3, 0}} {
			began := time.Now()
			h.finish(step.verdict, fields{"delay_ms": step.pause.Milliseconds(), "reason": "not now"})
			h = k.take()
			s.has(h.event, fields{"id": id, "body": "again", "attempt": step.attempt})
			if waited := time.Since(began); waited < step.pause*9/10 {
				s.Errorf("after %s for %v, the message came back in %v", step.verdict, step.pause, waited)
			}
		}
		h.finish("done")
		testkit.Equal(s, "failed attempts", c.drained(s, queue, 1).Failed, 2)

		// Only snooze_key holds back the rest of the key.
		for _, verdict := range []string{"snooze", "snooze_key"} {
			r.publish(queue, "first", fields{"key": verdict}).ok()
			k.take().finish(verdict, fields{"delay_ms": time.Hour.Milliseconds()})
			c.await(s, "queues/"+queue, "it given back", func(q counts) bool { return q.Unacked == 0 })
			r.publish(queue, "after "+verdict, fields{"key": verdict}).ok()
			r.publish(queue, "of another key", fields{"key": "bob"}).ok()
			if verdict == "snooze" {
				s.same("the messages", k.takeAll(1), []string{"after snooze"})
			}
			s.same("the messages", k.takeAll(1), []string{"of another key"})
		}
		k.stop()
	})
}

// A message that keeps failing ends as a dead letter, with its reason, and its consumer goes on.
func (s suite) deadLetters(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		queue := c.queue(s, "q", fields{"backoff": "10ms", "max_attempts": 2})
		r := s.connect(c.addr())
		k, dead := r.consume(queue), r.consume(queue+".dead")
		const reason = "the card was declined: 余额不足 "
		for _, poison := range []struct {
			verdict, reason string
			attempts        int
		}{
			{"fail", reason, 2},
			{"throw", reason, 2},
			{"hopeless", reason, 1},
			{"hopeless", reason + strings.Repeat("😀", 5000), 1},
		} {
			id := r.publish(queue, "poison", fields{"key": "ann", "header.shop": "7"}).ok().Get("id")
			for attempt := range poison.attempts {
				h := k.take()
				s.has(h.event, fields{"id": id, "attempt": attempt + 1})
				h.finish(poison.verdict, fields{"reason": poison.reason})
			}
			letter := dead.take()
			s.has(letter.event, fields{"id": id, "body": "poison", "key": "ann", "header.shop": "7", "origin": queue, "failures": poison.attempts})
			if got := letter.Get("reason"); !strings.Contains(got, reason) || strings.ToValidUTF8(got, "") != got {
				s.Errorf("after %s the reason is %q; want it to have %q, and only whole characters", poison.verdict, got, reason)
			}
			letter.finish("done")
		}
		k.stop()
		dead.stop()
	})
}

// Bytes that are not UTF-8 reach the handler. A body stays as it is; how a key or a header reads is up to the language.
func (s suite) notText(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		const raw = "\xff\xfe\x00\xc3(\xed\xa0\x80\r\n"
		queue, out := s.own("q"), s.own("out")
		_, err := c.admin.Publish(s.Context(), queue, []byte(raw), client.Key(raw), client.Header("bad", raw), client.Header(raw, "bad"),
			client.Header("good", "é"), client.Header("traceparent", raw), client.Header("tracestate", raw))
		testkit.Must(s, err)
		c.publish(s, queue, "next")
		r := s.connect(c.addr())
		k := r.consume(queue)
		h := k.take()
		s.has(h.event, fields{"body": raw, "header.good": "é", "attempt": 1, "redelivered": ""})
		if h.Get("key") == "" || h.Get("header.bad") == "" {
			s.Errorf("the key or a header is missing: %v", h.event)
		}
		r.publish(out, raw, h.inside()).ok()
		h.finish("done")
		s.same("the messages", k.takeAll(1), []string{"next"})
		s.same("the messages", r.consume(out).takeAll(1), []string{raw})
		c.drained(s, queue, 2)
	})
}

// A handler keeps its lease past ack_timeout, while others come and go.
func (s suite) longHandler(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		const timeout = 3 * time.Second
		queue := c.queue(s, "q", fields{"ack_timeout": timeout.String(), "backoff": "10ms"})
		c.publish(s, queue, "long")
		k := s.connect(c.addr()).consume(queue, fields{"concurrency": 2})
		long := k.take()
		for range 2 {
			time.Sleep(timeout)
			c.publish(s, queue, "short")
			s.same("the messages", k.takeAll(1), []string{"short"})
		}
		long.finish("done")
		testkit.Equal(s, "failed attempts", c.drained(s, queue, 3).Failed, 0)
		k.stop()
	})
}

// A consumer that stops lets its handler finish, and hands back the rest unspent.
func (s suite) gracefulStop(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		const total, quick = 300, 200
		queue, bodies := s.own("q"), numbered("m", total)
		c.publish(s, queue, bodies...)
		r := s.connect(c.addr())
		k := r.consume(queue, fields{"skip": quick})
		running := k.take()
		s.start("stop", fields{"consumer": k.id}).ok()
		r.publish(s.own("out"), "still works", running.inside()).ok()
		k.pending()
		running.finish("done")
		k.ok()
		k.quiet()

		successor := r.consume(queue)
		for _, body := range bodies[quick+1:] {
			h := successor.take()
			s.has(h.event, fields{"body": body, "attempt": 1})
			h.finish("done")
		}
		c.drained(s, queue, total)
	})
}
