package conformance

import (
	"fmt"
	"strings"
	"testing"

	"time"

	"github.com/sluicemq/sluice/internal/message"

	"github.com/sluicemq/sluice/internal/testkit"
)

// What one language gives a message, another reads.
func (s suite) messageFields(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		r, queue := s.connect(c.addr()), s.own("q")
		whole := fields{"key": "ключ", "header.名前": "😀 a=b&c", "header.empty": "", "priority": 9}
		// 0 is a priority, where for other numbers it is the default.
		r.publish(queue, "lowest", fields{"priority": 0}).ok()
		r.publish(queue, "").ok()
		id := r.publish(queue, "whole", whole, fields{"ttl_ms": time.Hour.Milliseconds(), "dedup_id": "once"}).ok().Get("id")
		s.has(r.publish(queue, "twice", fields{"dedup_id": "once"}).ok(), fields{"id": id})
		r.publish(queue, "later", fields{"delay_ms": time.Hour.Milliseconds()}).ok()

		k := s.with(s.next).connect(c.addr()).consume(queue)
		for _, want := range []fields{
			changed(changed(whole, "id", id), "expires", 1),
			{"body": "", "queue": queue, "key": "", "priority": 4, "expires": "", "origin": "", "failures": 0},
			{"body": "lowest", "priority": 0},
		} {
			h := k.take()
			s.has(h.event, want)
			h.finish("done")
		}
		k.stop()
		c.await(s, "queues/"+queue, "only the delayed one", func(q counts) bool { return q.Published == 4 && q.Acked == 3 && q.Delayed == 1 })
	})
}

// What can never fit is refused, and costs neither its neighbours nor the connection.
func (s suite) oversizedMessage(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r, queue := s.connect(only(way.Addr())), s.own("q")
		largest := strings.Repeat("x", maxMessage)
		sends := r.sendAll(queue, []string{"before", largest + "x", largest, "after"})
		sends[1].refused("too_large")
		confirmed([]*call{sends[0], sends[2], sends[3]})
		r.start("commit", fields{"queue": []string{queue, queue}, "body": []string{"beside it", largest + "x"}}).refused("too_large")
		headers := fields{}
		for _, name := range numbered("header.", 1025) {
			headers[name] = "x"
		}
		r.publish(queue, "too many headers", headers).refused("too_large")

		s.same("the messages", r.consume(queue).takeAll(3), []string{"before", largest, "after"})
		c.drained(s, queue, 3)
		testkit.Equal(s, "connections", way.Accepted(), 1)
	})
}

// A trace goes from a publish through a handler of the next language to that handler's own publishes.
func (s suite) traceContext(t *testing.T) {
	c := s.shared
	const (
		parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		other  = "00-11111111111111111111111111111111-2222222222222222-00"
		state  = "shop=7,zone=eu"
	)
	carrying := func(parent, state string) fields {
		return fields{"header.traceparent": parent, "header.tracestate": state}
	}
	s.play(t, func(s *scene) {
		in, out := s.own("in"), s.own("out")
		r, middle := s.connect(c.addr()), s.with(s.next).connect(c.addr())
		first, last := middle.consume(in), r.consume(out)
		arrives := func(want fields) {
			s.Helper()
			h := last.take()
			s.has(h.event, want)
			h.finish("done")
		}
		for _, hop := range []struct{ given, passed fields }{
			{fields{"traceparent": parent, "tracestate": state}, carrying(parent, state)},
			{fields{}, carrying("", "")}, // nothing stays behind from the last handler
			{carrying(parent, strings.Repeat("a", 511)+"=b"), carrying(parent, "")},
			{carrying("01"+parent[2:]+"-later", state), carrying("01"+parent[2:]+"-later", state)},
			{carrying(strings.ToUpper(parent), state), carrying("", "")},
			{carrying(parent+"\n", state), carrying("", "")},
			{carrying(parent+"-more", state), carrying("", "")},
			{carrying("ff"+parent[2:], state), carrying("", "")},
			{carrying("00-"+strings.Repeat("0", 32)+parent[35:], state), carrying("", "")},
			{carrying(parent[:36]+strings.Repeat("0", 16)+"-01", state), carrying("", "")},
		} {
			s.step = fmt.Sprintf("%.80q", hop.given)
			r.publish(in, "", hop.given).ok()
			h := first.take()
			next := fields{"queue": out, "body": ""}
			for _, verb := range []string{"publish", "send", "commit"} {
				middle.start(verb, next, h.inside()).ok()
				arrives(hop.passed)
			}
			middle.publish(out, "", h.inside(), fields{"header.traceparent": other}).ok()
			arrives(carrying(other, ""))
			middle.publish(out, "from outside the handler").ok()
			arrives(carrying("", ""))
			h.finish("done")
		}

		s.step = "a message that has all the headers that it may"
		crowded := fields{"traceparent": parent}
		for _, name := range numbered("header.h", message.MaxHeaders) {
			crowded[name] = "v"
		}
		r.publish(out, "", crowded).ok()
		arrives(carrying("", ""))
	})
}
