package memnet_test

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
)

var (
	a, b, c = netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")
	server  = netip.AddrPortFrom(b, 80)
)

// connect opens a stream from a to the server, which goes on listening.
func connect(t *testing.T) (f *memnet.Fabric, dialed, accepted net.Conn) {
	f = new(memnet.Fabric)
	l, err := f.Host(b).Listen(server)
	testkit.Must(t, err)
	dialed, err = f.Host(a).DialContext(t.Context(), "tcp", server.String())
	testkit.Must(t, err)
	accepted, err = l.Accept()
	testkit.Must(t, err)
	return f, dialed, accepted
}

func TestAReaderThatStopsHoldsUpItsWriter(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		_, dialed, accepted := connect(t)
		began := time.Now()
		time.AfterFunc(time.Minute, func() { _, _ = accepted.Read(make([]byte, 10)) })
		testkit.Must(t, dialed.SetWriteDeadline(began.Add(time.Hour)))
		written, err := dialed.Write(make([]byte, 2*memnet.BufferBytes))
		testkit.ErrorIs(t, err, os.ErrDeadlineExceeded)
		testkit.Equal(t, "bytes written", written, memnet.BufferBytes+10)
		testkit.Equal(t, "the wait", time.Since(began), time.Hour)

		testkit.Must(t, dialed.SetWriteDeadline(time.Time{}))
		time.AfterFunc(time.Minute, func() { accepted.Close() })
		_, err = dialed.Write([]byte{0})
		testkit.ErrorIs(t, err, syscall.EPIPE)
	})
}

func TestACutHoldsBytesAndTheirEndUntilItHeals(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, dialed, accepted := connect(t)
		f.Cut(b, a)
		_, err := io.WriteString(dialed, "hello")
		testkit.Must(t, err)
		testkit.Must(t, dialed.Close())
		_, err = io.WriteString(accepted, "nobody has told this end")
		testkit.Must(t, err)

		began := time.Now()
		time.AfterFunc(time.Hour, func() { f.Heal(a, b) })
		got, err := io.ReadAll(accepted)
		testkit.Must(t, err)
		testkit.Equal(t, "the text", string(got), "hello")
		testkit.Equal(t, "the wait", time.Since(began), time.Hour)
	})
}

func TestADialOverACutWaitsAndOtherHostsDoNotNotice(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, _, _ := connect(t)
		f.Cut(a, b)
		_, err := f.Host(c).DialContext(t.Context(), "tcp", server.String())
		testkit.Must(t, err)

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = f.Host(a).DialContext(impatient, "tcp", "127.0.0.2:81")
		testkit.ErrorIs(t, err, context.DeadlineExceeded)

		began := time.Now()
		time.AfterFunc(time.Hour, func() { f.Heal(a, b) })
		_, err = f.Host(a).DialContext(t.Context(), "tcp", server.String())
		testkit.Must(t, err)
		testkit.Equal(t, "the wait", time.Since(began), time.Hour)
	})
}

func TestPacketsAreLostAtACutAndAtAFullSocket(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		var f memnet.Fabric
		from, err := f.Host(a).ListenPacket(netip.AddrPortFrom(a, 0))
		testkit.Must(t, err)
		to, err := f.Host(b).ListenPacket(server)
		testkit.Must(t, err)
		arrive := func(sent int) (received int) {
			for range sent {
				_, err := from.WriteTo([]byte{0}, to.LocalAddr())
				testkit.Must(t, err)
			}
			f.Heal(a, b)
			testkit.Must(t, to.SetReadDeadline(time.Now().Add(time.Second)))
			for ; ; received++ {
				if _, _, err := to.ReadFrom(make([]byte, 1)); err != nil {
					return received
				}
			}
		}
		f.Cut(a, b)
		testkit.Equal(t, "over a cut", arrive(1), 0)
		testkit.Equal(t, "of too many", arrive(memnet.MaxUnreadPackets+1), memnet.MaxUnreadPackets)
	})
}

func TestANameLeadsToTheFirstOfItsHostsThatAccepts(t *testing.T) {
	f, _, _ := connect(t)
	_, err := f.Host(a).DialContext(t.Context(), "tcp", "web:80")
	if err == nil || err.Error() != "dial tcp: lookup web: no such host" {
		t.Errorf("an unknown name: got %v", err)
	}
	f.SetName("web", c, a, b)
	dialed, err := f.Host(a).DialContext(t.Context(), "tcp", "web:80")
	testkit.Must(t, err)
	testkit.Equal(t, "the server", dialed.RemoteAddr().String(), server.String())
}

func TestAHostListensOnlyOnItsOwnAddress(t *testing.T) {
	_, err := new(memnet.Fabric).Host(a).Listen(server)
	testkit.ErrorIs(t, err, syscall.EADDRNOTAVAIL)
}

func TestAFaultHindersOneDirectionAndKeepsTheOrder(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, dialed, accepted := connect(t)
		began := time.Now()
		send := func(from net.Conn, text string) {
			_, err := io.WriteString(from, text)
			testkit.Must(t, err)
		}
		expect := func(at net.Conn, text string, after time.Duration) {
			got := make([]byte, 8)
			n, err := at.Read(got)
			testkit.Must(t, err)
			testkit.Equal(t, "what came", string(got[:n]), text)
			testkit.Equal(t, "when it came", time.Since(began), after)
		}
		f.SetFault(a, b, memnet.Fault{Delay: time.Second})
		send(dialed, "1")
		send(accepted, "back")
		expect(dialed, "back", 0)
		expect(accepted, "1", time.Second)

		send(dialed, "2")
		f.SetFault(a, b, memnet.Fault{})
		send(dialed, "3")
		expect(accepted, "23", time.Second)

		f.SetFault(a, b, memnet.Fault{Cut: true})
		time.AfterFunc(time.Minute, func() { f.Heal(a, b) })
		send(dialed, "4")
		send(accepted, "back")
		expect(dialed, "back", time.Second)
		expect(accepted, "4", time.Second+time.Minute)
	})
}

func TestACrashEndsAHostsSocketsForGood(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, dialed, accepted := connect(t)
		dead := f.Host(b)
		dead.Crash()
		_, err := accepted.Write([]byte{0})
		testkit.ErrorIs(t, err, net.ErrClosed)
		_, err = dialed.Read(make([]byte, 1))
		testkit.ErrorIs(t, err, io.EOF)
		_, err = f.Host(a).DialContext(t.Context(), "tcp", server.String())
		testkit.ErrorIs(t, err, syscall.ECONNREFUSED)
		_, err = dead.Listen(server)
		testkit.ErrorIs(t, err, syscall.ENETDOWN)
		_, err = f.Host(b).Listen(server)
		testkit.Must(t, err)
		_, err = dead.DialContext(t.Context(), "tcp", server.String())
		testkit.ErrorIs(t, err, syscall.ENETDOWN)
	})
}
