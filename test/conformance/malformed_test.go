package conformance

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/sluicemq/sluice/internal/testkit"
)

// claimed is a size that a frame may have, so that a client cannot refuse it outright.
const claimed = 1<<30 - 1

var httpAnswer = []byte("HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")

// badAnswer is what a mock says to a publish, on a connection that has a consumer.
type badAnswer struct {
	name  string
	bytes func(publish, consumer uint64) []byte
}

func always(answer ...[]byte) func(_, _ uint64) []byte {
	return func(_, _ uint64) []byte { return slices.Concat(answer...) }
}

func replyWith(name string, value any) func(_, _ uint64) []byte {
	return func(id, _ uint64) []byte { return frame(fields{"op": "reply", "id": id, name: value}) }
}

func deliverWith(name string, value any) func(_, _ uint64) []byte {
	return func(_, consumer uint64) []byte {
		return frame(fields{"op": "deliver", "consumer": consumer, "tag": 1, "message_id": 1, "to": "q", name: value})
	}
}

// header is the start of a msgpack value that claims to be huge.
func header(code byte) msgpack.RawMessage { return append([]byte{code}, length(claimed)...) }

var badAnswers = []badAnswer{
	{"a huge length with nothing behind it", always(length(claimed), []byte{0x81})},
	{"the largest length", always([]byte{0xff, 0xff, 0xff, 0xff})},
	{"a truncated frame", always(frame(welcome)[:20])},
	{"an empty frame", always(length(0))},
	{"a frame that is no map", always(framed([]byte{0x92, 1, 2}))},
	{"a byte that is not msgpack", replyWith("more", msgpack.RawMessage{0xc1})},
	{"a huge array header", replyWith("more", header(0xdd))},
	{"a huge list of addresses", always(frame(fields{"op": "nodes", "cluster": "c", "addresses": header(0xdd)}))},
	{"a huge map header", deliverWith("headers", header(0xdf))},
	{"a huge string header", replyWith("code", header(0xdb))},
	{"a huge body header", deliverWith("body", header(0xc6))},
	{"deep nesting", replyWith("more", msgpack.RawMessage(append(bytes.Repeat([]byte{0x91}, 200_000), 0)))},
	{"text for a message id", replyWith("message_id", "seven")},
	{"a list for a code", replyWith("code", []int{1})},
	{"text for a window", replyWith("window", "wide")},
	{"a map for an id", always(frame(fields{"op": "reply", "id": fields{}}))},
	{"a number for an op", always(frame(fields{"op": 7}))},
	{"a number for a body", deliverWith("body", 7)},
	{"a list for the headers", deliverWith("headers", []int{1})},
	{"text for a tag", deliverWith("tag", "one")},
	{"an HTTP answer", always(httpAnswer)},
}

var badWelcomes = map[string][]byte{
	"an HTTP answer":       httpAnswer,
	"a huge length":        length(claimed),
	"another frame":        frame(fields{"op": "reply", "id": 1}),
	"no heartbeat":         frame(changed(welcome, "heartbeat_ms", nil)),
	"text for a heartbeat": frame(changed(welcome, "heartbeat_ms", "often")),
}

func changed(f fields, name string, value any) fields {
	f = maps.Clone(f)
	f[name] = value
	return f
}

// A client believes nothing of a malformed answer, allocates nothing on its word, and goes on with a sound node.
func (s suite) malformedAnswers(t *testing.T) {
	c := s.shared
	s.drivers = startDrivers(t) // the others grow for their own reasons
	s.play(t, func(s *scene) {
		s.connect(c.addr()).publish(s.own("warm"), "").ok()
		_, resident := s.driver.RSS()
		reserved := s.driver.PeakReserved()
		bounded := func() {
			_, now := s.driver.RSS()
			if used, mapped := (now-resident)>>20, (s.driver.PeakReserved()-reserved)>>20; used > 128 || mapped > 768 {
				s.Fatalf("the driver has used %d MiB more, and reserved %d MiB more", used, mapped)
			}
		}
		for i, answer := range badAnswers {
			s.step = answer.name
			s.survive(c, s.own(strconv.Itoa(i)), answer)
			bounded()
		}
		for name, answer := range badWelcomes {
			s.step = name + " in place of the welcome"
			m := startMock(s, func(p *peer) {
				p.next()
				p.say(answer)
			})
			refusal := s.start("connect", fields{"servers": m.addr()}).refused("unavailable")
			if !strings.Contains(refusal.Get("message"), m.addr()) {
				s.Errorf("the error does not name %s: %v", m.addr(), refusal)
			}
			r := s.connect(only(m.addr(), c.addr()))
			r.publish(s.own("warm"), "").ok()
			r.start("close").ok()
			bounded()
		}
	})
}

func (s *scene) survive(c *cluster, queue string, answer badAnswer) {
	consuming, answered := make(chan struct{}, 1), make(chan struct{}, 1)
	sound := relayTo(s, c.addr())
	sound.ToServer.Shut()
	m := startMock(s, func(p *peer) {
		if len(answered) > 0 {
			p.Close()
		}
		p.welcome()
		consume, _ := p.await("consume")
		p.say(frame(fields{"op": "reply", "id": consume.ID, "prefetch": 1}))
		testkit.Offer(consuming, struct{}{})
		if publish, ok := p.await("publish"); ok {
			testkit.Offer(answered, struct{}{})
			p.say(answer.bytes(publish.ID, consume.Consumer))
			sound.ToServer.Open()
		}
	})
	r := s.connect(only(m.addr(), sound.Addr()))
	k := r.consume(queue)
	testkit.Receive(s, consuming)
	id := r.publish(queue, "sound").ok().Get("id")
	h := k.take()
	s.has(h.event, fields{"body": "sound", "id": id})
	h.finish("done")
	k.stop()
	c.drained(s, queue, 1)
	r.start("close").ok()
}

// What a later release may add is passed over on the same connection, however the bytes are split.
func (s suite) unknownFrames(t *testing.T) {
	later := fields{"map": fields{"list": []any{1, -1, 0.5, nil, true, []byte{0xff}}}, "ext": msgpack.RawMessage{0xd4, 9, 0}}
	s.play(t, func(s *scene) {
		m := startMock(s, func(p *peer) {
			p.await("hello")
			p.say(frame(changed(welcome, "later", later)))
			consume, _ := p.await("consume")
			p.say(frame(fields{"op": "reply", "id": consume.ID, "later": later}),
				frame(fields{"op": "deliver", "consumer": consume.Consumer, "tag": 5, "message_id": 9, "to": "q", "key": nil, "later": later}))
			publish, _ := p.await("publish")
			const nobody = 1 << 40
			for _, b := range slices.Concat(
				frame(fields{"op": "later", "id": publish.ID, "later": later}),
				frame(fields{"op": "later", "id": "another type", "body": 7, "headers": true}),
				frame(fields{"op": "pong"}),
				frame(fields{"op": "reply", "id": nobody, "message_id": 1}),
				frame(fields{"op": "reply", "code": "bad_request"}),
				frame(fields{"op": "blocked", "id": nobody, "code": "queue_full"}),
				frame(fields{"op": "deliver", "consumer": nobody, "tag": 1, "message_id": 1}),
				frame(fields{"op": "recall", "consumer": nobody}),
				frame(fields{"op": "stopped", "consumer": nobody, "code": "not_found"}),
				frame(fields{"later": later, "message_id": uint64(1<<53 + 1), "id": publish.ID, "op": "reply"}),
				frame(fields{"op": "reply", "id": publish.ID, "message_id": 2}),
			) {
				p.say([]byte{b})
			}
			publish, _ = p.await("publish")
			p.say(frame(fields{"op": "reply", "id": publish.ID, "code": "later_code", "message": "a later cause", "limit": "l", "retry_after_ms": 1500}))
			// It is written in pieces: to encode it whole can keep a loaded mock silent until the client leaves.
			const pieces, size = 320, 64 << 10
			head := frame(fields{"op": "deliver", "consumer": consume.Consumer, "tag": 6, "message_id": 10})[4:]
			head[0]++ // the map has one more field, whose value is a bin 32
			head = slices.Concat(head, []byte("\xa5later\xc6"), length(pieces*size))
			p.say(length(len(head)+pieces*size), head)
			piece := make([]byte, size)
			for range pieces {
				p.say(piece)
			}
			p.await("stop")
			p.Close()
		})
		r := s.connect(m.addr())
		k := r.consume("q")
		h := k.take()
		s.has(h.event, fields{"id": 9, "body": "", "key": "", "priority": 4, "attempt": 1, "redelivered": "", "expires": ""})
		s.has(r.publish("q", "").ok(), fields{"id": uint64(1<<53 + 1)})
		s.has(r.publish("q", "").refused("later_code"), fields{"limit": "l", "retry_after_ms": 1500})
		h.finish("done")
		h = k.take()
		s.has(h.event, fields{"id": 10}) // a frame may be far larger than max_frame, which bounds what the node reads
		testkit.Equal(s, "connections", len(m.visitors()), 1)
		r.quiet()
		h.finish("done")
	})
}
