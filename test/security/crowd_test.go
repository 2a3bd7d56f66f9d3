package security

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/wire"
)

var idleConnections = flag.Int("idle", 500, "how many idle connections a node must hold; the full size is 10000")

func TestANodeHoldsACrowdOfIdleConnectionsAndStillServes(t *testing.T) {
	d := locked(t)
	idler := d.add("idler", `{}`)
	before, _ := d.node.RSS()
	crowd := make([]net.Conn, *idleConnections)
	for i := range crowd {
		crowd[i] = d.greet(idler)
	}
	after, _ := d.node.RSS()
	t.Logf("RSS went from %d to %d MiB with %d connections", before>>20, after>>20, len(crowd))

	_, err := d.client(admin).Publish(d.patient(), "q", nil)
	testkit.Must(t, err)
	if want := fmt.Sprintf("connections %d\n", len(crowd)+1); !strings.Contains(d.expect(http.StatusOK, admin, "GET /metrics", ""), want) {
		t.Errorf("the metrics do not say %q", want)
	}
	for _, conn := range crowd {
		d.exchange(conn, &wire.Ping{}, wire.OpPong)
	}
}

func TestTheHTTPAndEnvoyPortsCloseConnectionsBeyondTheLimit(t *testing.T) {
	const limit = 5
	d := locked(t, fmt.Sprint("--max-connections=", limit))
	for _, p := range []struct{ name, port, greeting string }{
		{"http", httpPort, "GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n"},
		{"envoy", envoyPort, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + "\x00\x00\x00\x04\x00\x00\x00\x00\x00"}, // and no settings
	} {
		greet := func() (net.Conn, error) {
			conn := d.socket(p.port)
			_, _ = io.WriteString(conn, p.greeting) // the read reports a failure
			_, err := conn.Read(make([]byte, 1))
			return conn, err
		}
		var served []net.Conn
		for range 2 * limit {
			if conn, err := greet(); err == nil {
				served = append(served, conn)
			}
		}
		// The harness may still hold the connection on which it asked whether the node is ready.
		if len(served) != limit && len(served) != limit-1 {
			t.Fatalf("%s served %d connections under a limit of %d", p.name, len(served), limit)
		}
		testkit.Eventually(t, func() error {
			if !regexp.MustCompile("--max-connections.*" + p.name).MatchString(d.node.Stderr()) {
				return errors.New("the log does not say that the port is full: " + p.name)
			}
			return nil
		})
		served[0].Close()
		testkit.Eventually(t, func() error { _, err := greet(); return err })
	}
	_, err := d.client(admin).Publish(d.patient(), "q", nil)
	testkit.Must(t, err)
}
