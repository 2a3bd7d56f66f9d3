package network_test

import (
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/sluicemq/sluice/internal/network"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
)

var anyPort = netip.MustParseAddrPort("127.0.0.1:0")

// onBoth holds the network in memory to what the machine's own does.
func onBoth(t *testing.T, test func(*testing.T, network.Network)) {
	t.Parallel()
	t.Run("system", func(t *testing.T) { test(t, network.System{}) })
	t.Run("memory", func(t *testing.T) { test(t, new(memnet.Fabric).Host(anyPort.Addr())) })
}

func connect(t *testing.T, n network.Network) (dialed, accepted net.Conn) {
	l, err := n.Listen(anyPort)
	testkit.Must(t, err)
	defer l.Close()
	dialed, err = n.DialContext(t.Context(), "tcp", network.ListenAddr(l).String())
	testkit.Must(t, err)
	accepted, err = l.Accept()
	testkit.Must(t, err)
	t.Cleanup(func() { _, _ = dialed.Close(), accepted.Close() })
	return dialed, accepted
}

func TestAStreamInMemoryKeepsTheContractOfNetConn(t *testing.T) {
	t.Parallel()
	nettest.TestConn(t, func() (dialed, accepted net.Conn, stop func(), _ error) {
		dialed, accepted = connect(t, new(memnet.Fabric).Host(anyPort.Addr()))
		return dialed, accepted, func() { _, _ = dialed.Close(), accepted.Close() }, nil
	})
}

func TestAHalfClosedStreamStillReads(t *testing.T) {
	onBoth(t, func(t *testing.T, n network.Network) {
		dialed, accepted := connect(t, n)
		testkit.Equal(t, "the caller", accepted.RemoteAddr().(*net.TCPAddr).String(), dialed.LocalAddr().String())
		for _, ends := range [][2]net.Conn{{accepted, dialed}, {dialed, accepted}} {
			_, err := io.WriteString(ends[0], "hello")
			testkit.Must(t, err)
			testkit.Must(t, ends[0].(network.Conn).CloseWrite())
			got, err := io.ReadAll(ends[1])
			testkit.Must(t, err)
			testkit.Equal(t, "the text", string(got), "hello")
		}
	})
}

func TestAPortHasOneListenerAndRefusesWithoutOne(t *testing.T) {
	onBoth(t, func(t *testing.T, n network.Network) {
		address := ports.ForTest(t)
		l, err := n.Listen(address)
		testkit.Must(t, err)
		_, err = n.Listen(address)
		testkit.ErrorIs(t, err, syscall.EADDRINUSE)

		testkit.Must(t, l.Close())
		_, err = l.Accept()
		testkit.ErrorIs(t, err, net.ErrClosed)
		_, err = n.DialContext(t.Context(), "tcp", address.String())
		testkit.ErrorIs(t, err, syscall.ECONNREFUSED)
	})
}

func TestAPacketArrivesWithItsSender(t *testing.T) {
	onBoth(t, func(t *testing.T, n network.Network) {
		from, err := n.ListenPacket(anyPort)
		testkit.Must(t, err)
		defer from.Close()
		to, err := n.ListenPacket(anyPort)
		testkit.Must(t, err)
		_, err = from.WriteTo([]byte("hello"), to.LocalAddr())
		testkit.Must(t, err)

		buffer := make([]byte, 16)
		size, sender, err := to.ReadFrom(buffer)
		testkit.Must(t, err)
		testkit.Equal(t, "the packet", string(buffer[:size]), "hello")
		testkit.Equal(t, "the sender", sender.(*net.UDPAddr).String(), from.LocalAddr().String())

		testkit.Must(t, to.SetReadDeadline(time.Now().Add(time.Millisecond)))
		_, _, err = to.ReadFrom(buffer)
		testkit.ErrorIs(t, err, os.ErrDeadlineExceeded)
		testkit.Must(t, to.Close())
		_, _, err = to.ReadFrom(buffer)
		testkit.ErrorIs(t, err, net.ErrClosed)
	})
}
