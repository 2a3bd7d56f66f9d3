package socket_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

// noMemory never has any.
type noMemory struct{}

func (noMemory) AwaitMemory(ctx context.Context, _ int) (func(), error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// serve starts a server with room for two strangers. Its handlers only wait for the end, so that
// the test can play both sides of each connection.
func serve(t *testing.T) (dial func() (*socket.Conn, net.Conn)) {
	host := new(memnet.Fabric).Host(netip.MustParseAddr("127.0.0.1"))
	listener, err := host.Listen(netip.AddrPortFrom(host.Addr(), 0))
	testkit.Must(t, err)
	accepted := make(chan *socket.Conn)
	server := socket.NewServer(socket.Config{
		MaxStrangers: 2, Memory: noMemory{}, Logger: slog.New(slog.DiscardHandler),
		Handle: func(c *socket.Conn) {
			c.SetWriteTimeout(time.Minute)
			accepted <- c
			<-c.Context().Done()
		},
	})
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		testkit.Must(t, <-served)
	})
	return func() (*socket.Conn, net.Conn) {
		client, err := host.DialContext(t.Context(), "tcp", listener.Addr().String())
		testkit.Must(t, err)
		testkit.Must(t, client.SetDeadline(time.Now().Add(testkit.Patience)))
		return <-accepted, client
	}
}

func readAll(t *testing.T, client net.Conn) string {
	t.Helper()
	all, err := io.ReadAll(client)
	testkit.Must(t, err)
	return string(all)
}

// stall starts a write that is more than the client's buffer takes.
func stall(c *socket.Conn) <-chan error {
	written := make(chan error, 1)
	go func() { written <- c.Write(make([]byte, 2*memnet.BufferBytes)) }()
	synctest.Wait()
	return written
}

func TestOnlyAConnectionThatIsNotLoggedInIsEvicted(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		dial := serve(t)
		member, _ := dial()
		member.LoggedIn()
		_, oldest := dial()
		dial()
		dial()
		testkit.Equal(t, "what the oldest stranger reads", readAll(t, oldest), "")
		testkit.Must(t, member.Context().Err())

		member.LoggedOut()
		dial()
		dial()
		testkit.ErrorIs(t, member.Context().Err(), context.Canceled)
	})
}

func TestEachChunkOfAFrameHasItsOwnTimeout(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		c, client := serve(t)()
		const chunks, pause = 3, 9 * time.Second
		go func() {
			for range chunks {
				time.Sleep(pause)
				_, _ = client.Write(make([]byte, socket.Chunk)) // the reader counts what arrives
			}
			time.Sleep(pause)
			_, _ = client.Write([]byte("a trickle"))
		}()
		began := time.Now()
		c.SetReadLimit(socket.ReadLimit{PerChunk: 10 * time.Second})
		_, err := io.Copy(io.Discard, c)
		testkit.ErrorIs(t, err, socket.ErrTooSlow)
		testkit.Equal(t, "the time until it was too slow", time.Since(began), chunks*pause+10*time.Second)
	})
}

func TestTheWaitForMemoryEndsAtTheReadDeadline(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		c, _ := serve(t)()
		began := time.Now()
		c.SetReadLimit(socket.ReadLimit{Deadline: began.Add(time.Second)})
		testkit.Must(t, c.AwaitMemory(socket.SmallFrame))
		testkit.ErrorIs(t, c.AwaitMemory(socket.SmallFrame+1), context.DeadlineExceeded)
		testkit.Equal(t, "the wait", time.Since(began), time.Second)
	})
}

func TestHeartbeatsFollowWhatIsQueuedUntilTheyAreStopped(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		c, client := serve(t)()
		c.Queue(func(out []byte) []byte { return append(out, "hello"...) })
		stop := c.Heartbeat(time.Second, []byte("."))
		time.Sleep(3500 * time.Millisecond)
		stop()
		time.Sleep(time.Minute)
		c.Farewell([]byte("bye"))
		if c.Write([]byte("more")) == nil {
			t.Error("a write followed the farewell")
		}
		testkit.Equal(t, "what the client reads", readAll(t, client), "hello...bye")
	})
}

func TestAClientThatDoesNotReadHoldsUpNoBeatAndNoFarewell(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		c, _ := serve(t)()
		written, began := stall(c), time.Now()
		testkit.Must(t, c.Beat([]byte(".")))
		c.Farewell([]byte("bye"))
		testkit.ErrorIs(t, <-written, net.ErrClosed)
		testkit.Equal(t, "the wait", time.Since(began), socket.FarewellTimeout)
	})
}
