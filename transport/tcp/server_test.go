package tcp_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/node/core"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/transport/tcp"
)

func TestTheFirstFrameMustBeAGoodHello(t *testing.T) {
	t.Parallel()
	p := connect(t, shared)
	for _, first := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n\r\n"),
		p.encode(request{"op": "ping"}),
		p.encode(request{"op": "hello"}),
		p.encode(request{"op": "hello", "version": "one"}),
	} {
		p := connect(t, shared)
		p.write(first)
		p.expectClose("bad_request")
	}
	p.write(append(p.encode(request{"op": "hello", "version": 7, "novelty": true}), p.encode(request{"op": "ping"})...))
	if welcome := p.expect("welcome", ""); welcome.Version != 1 {
		t.Errorf("a later client was offered version %d", welcome.Version)
	}
	p.expect("pong", "")
}

func TestAMalformedFrameEndsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	bystander := greeted(t, shared, patience)
	for payload, hint := range map[string]string{
		"":                              "past its end",
		"\x93\x01\x02\x03":              "map",
		"\x81\xa2op\xa4ping\x00":        "follow",
		"\x81\xa1x\xc6\xff\xff\xff\xff": "past its end",
		"\x81\xa1x\xdd\xff\xff\xff\xff": "too many",
		"\x81\xa1x" + strings.Repeat("\x91", 4<<20): "deeply",
	} {
		p := greeted(t, shared, patience)
		p.write(prefixed(payload))
		if got := p.expectClose("bad_request"); !strings.Contains(got.Message, hint) {
			t.Errorf("%.20q: got %q", payload, got.Message)
		}
		bystander.works()
	}
}

func TestABadFieldCostsOnlyItsOwnFrame(t *testing.T) {
	t.Parallel()
	p := greeted(t, shared, patience)
	for _, frame := range []request{
		{"op": "dance"},
		{"op": "hello", "version": 1},
		{"op": "publish", "to": 7},
		{"op": "publish", "to": "q", "priority": 260},
		{"op": "publish", "to": "q", "delay_ms": -1},
		{"op": "publish", "to": "q", "when_full": "panic"},
		{"op": "publish", "to": "\xff"},
		{"op": "commit", "messages": []int{1}},
		{"op": "settle", "consumer": 1, "verdict": "maybe"},
		{"op": "consume", "consumer": 1},
		{"op": "acquire"},
		{"op": "request", "path": "healthz"},
		{"op": "request", "method": "G T", "path": "/healthz"},
	} {
		frame["id"] = 5.0
		p.send(frame)
		if got := p.next(); got.ID != 5 || got.Code != "bad_request" || got.Message == "" {
			t.Errorf("%v: got %+v", frame, got)
		}
	}
	p.works()
}

func TestAnOversizedFrameIsRefusedBeforeItHasArrived(t *testing.T) {
	t.Parallel()
	type publish struct {
		Op   string `msgpack:"op"`
		ID   int    `msgpack:"id"`
		To   string `msgpack:"to"`
		Body []byte `msgpack:"body"`
	}
	p := connect(t, shared)
	p.send(request{"op": "hello", "version": 1})
	frame := p.encode(publish{"publish", 3, "q", make([]byte, p.expect("welcome", "").MaxFrame)})
	p.write(frame[:2048])
	if got := p.expect("reply", "too_large"); got.ID != 3 {
		t.Errorf("got %+v", got)
	}
	p.write(frame[2048:])
	p.send(publish{"publish", 4, "q", make([]byte, broker.DefaultMaxMessage+1)})
	p.expect("reply", "too_large")
	p.works()

	p.write([]byte{0xff, 0xff, 0xff, 0xff})
	p.expectClose("too_large")
}

func onFakeTime(t *testing.T, test func(*testing.T, *sluicetest.Cluster)) {
	testkit.FakeTime(t, func(t *testing.T) { test(t, sluicetest.New(t, sluicetest.Nodes(1), sluicetest.InMemory())) })
}

func TestASlowUploadIsReassured(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *sluicetest.Cluster) {
		p := greeted(t, n, patience)
		frame := p.encode(request{"op": "publish", "id": 1, "to": unique("plain"), "body": make([]byte, 1<<20)})
		p.write(frame[:1000])
		p.expect("pong", "")
		p.write(frame[1000:])
		p.expect("reply", "")
	})
}

func TestSilentClientsAreTimedOut(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *sluicetest.Cluster) {
		stranger, silent, midFrame := connect(t, n), greeted(t, n, time.Second), greeted(t, n, time.Second)
		midFrame.write([]byte{0, 0x10, 0, 0, 0x81})
		pinging := greeted(t, n, time.Second)
		for range 40 {
			pinging.send(request{"op": "ping"})
			pinging.expect("pong", "")
			time.Sleep(100 * time.Millisecond)
		}
		pinging.works()
		for _, p := range []peer{stranger, silent, midFrame} {
			p.expectClose("bad_request")
		}
	})
}

func TestAClientThatNeverReadsIsCutOffAndItsMessagesMoveOn(t *testing.T) {
	onFakeTime(t, func(t *testing.T, n *sluicetest.Cluster) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		c, queue := n.Dial(), unique("plain")
		const total = 8
		for range total {
			_, err := c.Publish(ctx, queue, make([]byte, 3<<20))
			testkit.Must(t, err)
		}
		p := greeted(t, n, 300*time.Millisecond)
		p.send(request{"op": "consume", "id": 1, "consumer": 1, "from": queue, "paced": true, "idle": total})
		p.expect("reply", "")
		for ping := p.encode(request{"op": "ping"}); ; time.Sleep(20 * time.Millisecond) {
			if _, err := p.Write(ping); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatal("the connection lives on")
			} else if err != nil {
				break
			}
		}
		err := c.Consume(ctx, queue, func(context.Context, *client.Message) error { return nil }, client.MaxMessages(total))
		testkit.Must(t, errors.Join(err, ctx.Err()))
	})
}

func TestAProducerThatIgnoresItsWindowIsCutOff(t *testing.T) {
	t.Parallel()
	p, queue := greeted(t, shared, patience), unique("small")
	var flood []byte
	for seq := 1; seq < 2000; seq++ {
		flood = append(flood, p.encode(request{"op": "publish", "id": seq, "producer": queue, "seq": seq, "to": queue, "body": make([]byte, 1000)})...)
	}
	p.write(flood)
	frame := p.next()
	for frame.Op != "close" {
		frame = p.next()
	}
	if frame.Code != "window_exceeded" {
		t.Errorf("got %+v", frame)
	}
}

func TestAPlainConsumerNeedsOnlyToAck(t *testing.T) {
	t.Parallel()
	p, queue := greeted(t, shared, patience), unique("plain")
	for _, body := range []string{"a", "b", "c"} {
		p.send(request{"op": "publish", "to": queue, "body": body}) // no id, so no reply
	}
	p.send(request{"op": "consume", "id": 1, "consumer": 1, "from": queue, "prefetch": 1})
	p.expect("reply", "")
	for _, want := range []string{"a", "b", "c"} {
		got := p.expect("deliver", "")
		if string(got.Body) != want {
			t.Fatalf("got %+v, want %s", got, want)
		}
		p.send(request{"op": "settle", "consumer": 1, "up_to": got.Tag})
	}
}

// listening is a server on the machine's own network.
type listening struct {
	net.Dialer
	addr string
}

func (l *listening) Addr() string { return l.addr }

// serve starts a one-node broker behind a server with the given API.
func serve(t *testing.T, api http.HandlerFunc) node {
	quiet := slog.New(slog.DiscardHandler)
	parts, err := core.Open(core.Config{Cluster: cluster.Config{
		Name: "n1", Dir: t.TempDir(), Bind: netip.MustParseAddr("127.0.0.1"), Expect: 1,
		Secret: bytes.Repeat([]byte("s"), 32), Logger: quiet,
	}})
	testkit.Must(t, err)
	t.Cleanup(parts.Kill)
	b := parts.Broker
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	server, served := &tcp.Server{Broker: b, API: api, Logger: quiet}, make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		if err := errors.Join(server.Close(), <-served); err != nil {
			t.Error(err)
		}
	})
	testkit.Until(t, "the broker is ready", func() bool { return b.Ready() == nil })
	return &listening{addr: listener.Addr().String()}
}

func TestRequestFramesAreBoundedAndHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	p := greeted(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/panic":
			panic("boom")
		case "/endless":
			for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		default:
			<-r.Context().Done()
		}
	}), patience)
	p.send(request{"op": "request", "id": 1, "path": "/panic"})
	p.expect("reply", "outcome_unknown")
	p.send(request{"op": "request", "id": 2, "path": "/endless"})
	p.expect("reply", "too_large")
	for id := range 9 {
		p.send(request{"op": "request", "id": 10 + id, "path": "/wait"})
	}
	if got := p.expect("reply", "overloaded"); got.ID != 18 {
		t.Errorf("got %+v", got)
	}
	p.works()
}

var idleConnections = flag.Int("connections", 1000, "how many BenchmarkIdleConnection opens")

// The figure includes this process's end of each connection.
func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapInuse + stats.StackInuse)
	}
	hello := prefixed("\x83\xa2op\xa5hello\xa7version\x01\xacheartbeat_ms\xcd\xea\x60")
	for b.Loop() {
		before, conns := inUse(), make([]net.Conn, *idleConnections)
		for i := range conns {
			var err error
			if conns[i], err = net.Dial("tcp", shared.Addr()); err != nil {
				b.Fatal(err)
			}
			answer := make([]byte, 256)
			_, err = conns[i].Write(hello)
			if _, readErr := conns[i].Read(answer); err != nil || !bytes.Contains(answer, []byte("welcome")) {
				b.Fatalf("connection %d: %q, %v, %v", i, answer, err, readErr)
			}
		}
		b.ReportMetric((inUse()-before)/float64(len(conns)), "B/connection")
		for _, conn := range conns {
			conn.Close()
		}
	}
}
