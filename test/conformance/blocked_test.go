package conformance

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// withdraw publishes where there is no room, with a timeout. A busy machine may not get the node's word in time.
func (r remote) withdraw(queue, code string, more ...fields) {
	r.scene.Helper()
	r.publish(queue, "withdrawn", append(more, fields{"timeout_ms": 300})...).refused(code, "timeout", "outcome_unknown")
}

// A full queue holds up only its own publishes, and they go on in order, also over a new connection.
func (s suite) blockedQueue(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()))
		queue, filling := c.fullQueue(s)
		r.withdraw(queue, "queue_full") // one that the node holds
		bodies := numbered("m", 20)
		sends := r.sendAll(queue, bodies[:10])
		r.send(s.own("other"), "passes").ok()
		s.has(r.blocked(queue), fields{"code": "queue_full", "limit": queue})
		r.withdraw(queue, "queue_full") // one that waits behind others
		r.publish(s.own("other"), "passes").ok()

		way.Cut()
		sends = append(sends, r.sendAll(queue, bodies[10:])...)
		r.send(s.own("other"), "passes").ok()
		r.start("commit", fields{"queue": s.own("other"), "body": "passes"}).ok()
		for _, send := range sends {
			send.pending()
		}
		c.holds(s, queue, filling...)

		c.set(s, "queues", queue, fields{"store_limit": "1MiB"})
		ids := confirmed(sends)
		s.same("the confirmed ids", ids, c.holds(s, queue, slices.Concat(filling, bodies)...)[len(filling):])
	})
}

// A key that has spent its quota holds up no other key of its queue, whether it is the message's own or in a header.
func (s suite) blockedKey(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		way := relayTo(s, c.addr())
		r := s.connect(only(way.Addr()))
		for word, field := range map[string]string{"key": "key", "header": "header.shop"} {
			quota := c.quota(s, word, fields{"rate": "2/100h", "per": "key", "overrides": fields{"free": fields{"rate": "1000/s"}}})
			queue := c.queue(s, word, fields{"publish_quota": []string{quota}, "key_header": "shop"})
			bodies := numbered("m", 12)
			var spent, free []*call
			for _, body := range bodies[:10] {
				spent = append(spent, r.send(queue, body, fields{field: "spent"}))
				free = append(free, r.send(queue, body, fields{field: "free"}))
			}
			confirmed(free)
			confirmed(spent[:2])
			s.has(r.blocked(queue), fields{"code": "quota_exceeded", "limit": quota})
			r.withdraw(queue, "quota_exceeded", fields{field: "spent"})
			r.publish(s.own("other"), "after the withdrawal").ok()

			// What is resent keeps its producer, and so must still not hold up the other key.
			way.Cut()
			for _, body := range bodies[10:] {
				spent = append(spent, r.send(queue, body, fields{field: "spent"}))
				r.send(queue, body, fields{field: "free"}).ok()
			}
			for _, send := range spent[2:] {
				send.pending()
			}

			c.set(s, "quotas", quota, fields{"rate": "1000/s"})
			confirmed(spent[2:])
			for _, key := range []string{"spent", "free"} {
				stored, _ := c.stored(s, queue, client.Filter{Key: key})
				s.same("the messages of the key "+key, stored, bodies)
			}
		}
	})
}

// A node that sheds publishes gets them again after the time that it named, in order and with the same numbers.
func (s suite) overloadedNode(t *testing.T) {
	const count, pause = 5, 300 * time.Millisecond
	s.play(t, func(s *scene) {
		type record struct {
			shed, again []string
			waited      time.Duration
		}
		records := make(chan record, 1)
		m := startMock(s, func(p *peer) {
			p.welcome()
			collect := func(answer fields) (publishes []string, answers [][]byte, began time.Time) {
				for range count {
					publish, _ := p.await("publish")
					began = cmp.Or(began, time.Now())
					publishes = append(publishes, fmt.Sprint(publish.Producer, " ", publish.Seq, " ", string(publish.Body)))
					answers = append(answers, frame(changed(answer, "id", publish.ID)))
				}
				return publishes, answers, began
			}
			first, refusals, _ := collect(fields{"op": "reply", "code": "overloaded", "retry_after_ms": pause.Milliseconds()})
			refused := time.Now()
			p.say(refusals...)
			second, confirms, resumed := collect(fields{"op": "reply", "message_id": 1})
			testkit.Offer(records, record{first, second, resumed.Sub(refused)})
			p.say(confirms...)
		})
		confirmed(s.connect(m.addr()).sendAll("q", numbered("m", count)))
		got := testkit.Receive(s, records)
		s.same("the publishes that were sent again", got.again, got.shed)
		if got.waited < pause*9/10 {
			s.Errorf("the client waited %v; want %v", got.waited, pause)
		}
	})
}
