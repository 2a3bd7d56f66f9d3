package security

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
	"github.com/sluicemq/sluice/test/proc"
)

// strangers are clients that never finish their greeting.
type strangers struct {
	t *testing.T
	sync.WaitGroup
}

// arrive connects one that says nothing, and one that goes on from an opening a byte at a time.
func (s *strangers) arrive(port, opening string, dial func() net.Conn) {
	silent, slow := dial(), dial()
	s.Go(func() {
		for _, err := io.WriteString(slow, opening); err == nil; _, err = io.WriteString(slow, "a") {
			time.Sleep(250 * time.Millisecond)
		}
	})
	for _, conn := range []net.Conn{silent, slow} {
		s.Go(func() {
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				s.t.Errorf("the port %s keeps a stranger (slow %v)", port, conn == slow)
			}
		})
	}
}

func TestASilentOrSlowStrangerIsDroppedFromEveryPort(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		cluster, s := sluicetest.New(t, sluicetest.InMemory(), sluicetest.Nodes(1)), strangers{t: t}
		// Each is the start of something much longer.
		for protocol, opening := range map[string]string{
			"client":   "\x00\x00\x0f\x00",
			"http":     "GET / HTTP/1.1\r\nA: ",
			"envoy":    "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x30\x00\x04\x00\x00\x00\x00\x00",
			"stomp":    "CONNECT\na:",
			"openwire": "\x00\x00\x0f\x00\x01",
		} {
			s.arrive(protocol, opening, func() net.Conn {
				conn, err := cluster.DialContext(t.Context(), "tcp", cluster.Nodes()[0].AddrOf(protocol))
				testkit.Must(t, err)
				testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
				return conn
			})
		}
		s.Wait()
	})
}

// It needs the real clock: crypto/tls waits for a handshake on a mutex, for which fake time stands still.
func TestASilentOrSlowStrangerIsDroppedFromEveryTLSPort(t *testing.T) {
	t.Parallel()
	cert, key := write(t, ""), write(t, "")
	n := proc.New(t, 1, "--tls-cert", cert, "--tls-key", key).Nodes[0]
	certify(t, n.IP, cert, key)
	n.Start()
	proc.Command{Args: []string{"ready", "https://" + n.IP + ":7401", "--tls-ca", cert, "--wait", "80s"}}.Output(t)

	const longRecord = "\x16\x03\x01\x30\x00"
	s := strangers{t: t}
	for _, port := range []string{clientPort, httpPort, envoyPort, stompPort, openWirePort} {
		s.arrive(port, longRecord, func() net.Conn { return door{T: t, node: n}.socket(port) })
	}
	s.Wait()
}
