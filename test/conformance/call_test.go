package conformance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// call is a command that was sent to a driver.
type call struct {
	*mailbox
	scene *scene
	id    int
	what  string
}

func (s *scene) start(verb string, all ...fields) *call {
	s.Helper()
	id, box, err := s.driver.write(verb, all...)
	testkit.Must(s, err)
	return &call{box, s, id, fmt.Sprintf("%s %s %.200s", s.driver.name, verb, fmt.Sprint(all))}
}

func (c *call) receive(from <-chan event, what string) (e event) {
	c.scene.Helper()
	select {
	case e = <-from:
	case <-c.scene.driver.ended:
		c.scene.Fatalf("%s: the driver has ended", c.what)
	case <-time.After(*patience):
		c.pending() // an early answer says more
		c.scene.Fatalf("%s: no %s after %v", c.what, what, *patience)
	}
	return e
}

// outcome waits for the answer.
func (c *call) outcome() event {
	c.scene.Helper()
	return c.receive(c.answer, "answer")
}

func (c *call) ok() event {
	c.scene.Helper()
	e := c.outcome()
	if e.kind != "ok" {
		c.scene.Fatalf("%s: %v", c.what, e)
	}
	return e
}

// refused waits for an error with one of the codes.
func (c *call) refused(codes ...string) event {
	c.scene.Helper()
	e := c.outcome()
	if e.kind != "error" || !slices.Contains(codes, e.Get("code")) {
		c.scene.Fatalf("%s: got %v; want the error %s", c.what, e, strings.Join(codes, " or "))
	}
	return e
}

// event waits for the next event that is not the answer.
func (c *call) event(kind string) event {
	c.scene.Helper()
	e := c.receive(c.events, kind)
	testkit.Equal(c.scene, c.what+": the event", e.kind, kind)
	return e
}

// pending requires that the answer has not come.
func (c *call) pending() {
	c.scene.Helper()
	if len(c.answer) > 0 {
		c.scene.Fatalf("%s should still wait: %v", c.what, <-c.answer)
	}
}

// quiet requires that no event has come.
func (c *call) quiet() {
	c.scene.Helper()
	if len(c.events) > 0 {
		c.scene.Fatalf("%s: nothing should have happened: %v", c.what, <-c.events)
	}
}

// remote is a client in a driver.
type remote struct{ *call }

// connect returns a client that is closed when the scene ends.
func (s *scene) connect(servers string, more ...fields) remote {
	s.Helper()
	r := remote{s.start("connect", append(more, fields{"servers": servers})...)}
	r.ok()
	s.Cleanup(func() {
		if closing := r.start("close"); !s.Failed() {
			closing.outcome() // it repeats the refusal of an earlier send
		}
	})
	return r
}

func (r remote) start(verb string, more ...fields) *call {
	r.scene.Helper()
	return r.scene.start(verb, append(more, fields{"client": r.id})...)
}

func (r remote) publish(queue, body string, more ...fields) *call {
	r.scene.Helper()
	return r.start("publish", append(more, fields{"queue": queue, "body": body})...)
}

// send publishes after the client's earlier sends, without waiting for their confirms.
func (r remote) send(queue, body string, more ...fields) *call {
	r.scene.Helper()
	return r.start("send", append(more, fields{"on": r.id, "queue": queue, "body": body})...)
}

func (r remote) sendAll(queue string, bodies []string, more ...fields) (calls []*call) {
	r.scene.Helper()
	for _, body := range bodies {
		calls = append(calls, r.send(queue, body, more...))
	}
	return calls
}

// confirmed waits for publishes, and returns their ids.
func confirmed(calls []*call) (ids []string) {
	for _, c := range calls {
		c.scene.Helper()
		ids = append(ids, c.ok().Get("id"))
	}
	return ids
}

// blocked waits until the client reports that publishes to a queue wait, and returns the cause.
func (r remote) blocked(queue string) event {
	r.scene.Helper()
	for {
		if e := r.event("blocked"); e.Get("queue") == queue && e.Get("code") != "overloaded" {
			return e
		}
	}
}

// hold returns a permit.
func (r remote) hold(quota string, more ...fields) permit {
	r.scene.Helper()
	c := r.start("hold", append(more, fields{"quota": quota, "wait_ms": patience.Milliseconds()})...)
	c.ok()
	return permit{c}
}

type permit struct{ *call }

func (p permit) release(more ...fields) {
	p.scene.Helper()
	p.scene.start("release", append(more, fields{"permit": p.id})...).ok()
}

func (p permit) settle(used int) *call {
	p.scene.Helper()
	return p.scene.start("settle", fields{"permit": p.id, "used": used})
}

type consumer struct {
	*call
	client remote
}

func (r remote) consume(queue string, more ...fields) consumer {
	r.scene.Helper()
	return consumer{r.start("consume", append(more, fields{"queue": queue})...), r}
}

// take waits for a handler to start.
func (k consumer) take() handler {
	k.scene.Helper()
	return handler{k.event("message"), k.client}
}

// takeAll acks so many messages, and returns their bodies.
func (k consumer) takeAll(count int) (bodies []string) {
	k.scene.Helper()
	for range count {
		h := k.take()
		bodies = append(bodies, h.Get("body"))
		h.finish("done")
	}
	return bodies
}

// stop requires that the consumer ends well, and that it has started no handler since the last take.
func (k consumer) stop() {
	k.scene.Helper()
	k.quiet()
	k.scene.start("stop", fields{"consumer": k.id})
	k.ok()
}

// handler is one that is running, with its message.
type handler struct {
	event
	client remote
}

// inside makes a command run in the handler.
func (h handler) inside() fields { return fields{"on": h.Get("handler")} }

func (h handler) finish(verdict string, more ...fields) {
	h.client.scene.Helper()
	h.client.scene.start("return", append(more, h.inside(), fields{"verdict": verdict})...).ok()
}

// forward moves the message to a queue in a transaction.
func (h handler) forward(queue string) *call {
	h.client.scene.Helper()
	return h.client.start("commit", h.inside(), fields{"queue": queue, "body": h.Get("body"), "ack": 1})
}

// has requires these values of an event. An empty one also stands for a field that is absent.
func (s *scene) has(e event, want fields) {
	s.Helper()
	for name, value := range want {
		if e.Get(name) != fmt.Sprint(value) {
			s.Fatalf("%s is %.100q; want %.100q, in %v", name, e.Get(name), fmt.Sprint(value), e)
		}
	}
}
