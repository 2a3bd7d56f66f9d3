package conformance

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/client"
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
		r := s.connect(c.addr())
		for word, field := range map[string]string{"key": "key", "header": "header.shop"} {
			quota := c.quota(s, word, fields{"rate": "2/100h", "per": "key", "overrides": fields{"free": fields{"rate": "1000/s"}}})
			queue := c.queue(s, word, fields{"publish_quota": []string{quota}, "key_header": "shop"})
			bodies := numbered("m", 12)
			var spent, free []*call
			for _, body := range bodies {
				spent = append(spent, r.send(queue, body, fields{field: "spent"}))
				free = append(free, r.send(queue, body, fields{field: "free"}))
			}
			confirmed(free)
			confirmed(spent[:2])
			s.has(r.blocked(queue), fields{"code": "quota_exceeded", "limit": quota})
			r.withdraw(queue, "quota_exceeded", fields{field: "spent"})
			r.publish(s.own("other"), "after the withdrawal").ok()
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
