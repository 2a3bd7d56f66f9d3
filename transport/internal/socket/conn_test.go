package socket_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/internal/broker/reassembly"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

// serve starts a server with room for two strangers. Its handlers only wait for the end, so that
// the test can play both sides of each connection.
func serve(t *testing.T) (dial func() (*socket.Conn, net.Conn)) {
	host := new(memnet.Fabric).Host(netip.MustParseAddr("127.0.0.1"))
	listener, err := host.Listen(netip.AddrPortFrom(host.Addr(), 0))
	testkit.Must(t, err)
	accepted := make(chan *socket.Conn)
	server := socket.NewServer(socket.Config{
		MaxStrangers: 2, Frames: reassembly.NewPool(4 * socket.Chunk), Logger: slog.New(slog.DiscardHandler),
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

// hog has a connection read a frame that takes all the memory for large ones, and keep it.
func hog(t *testing.T, dial func() (*socket.Conn, net.Conn)) *socket.Conn {
	c, _ := dial()
	_, err := c.ReadFrame(bytes.NewReader(make([]byte, 4*socket.Chunk)), 4*socket.Chunk)
	testkit.Must(t, err)
	return c
}

func TestTheWaitForMemoryIsBoundedAndASmallFrameNeedsNone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		dial := serve(t)
		hog(t, dial)
		c, _ := dial()
		began, zeros := time.Now(), bytes.NewReader(make([]byte, 4*socket.Chunk))
		c.SetReadLimit(socket.ReadLimit{ForMemory: time.Second})
		_, err := c.ReadFrame(zeros, socket.SmallFrame)
		testkit.Must(t, err)
		_, err = c.ReadFrame(zeros, 2*socket.Chunk)
		testkit.Equal(t, "the refusal", refusal.CodeOf(err), refusal.Overloaded)
		testkit.Equal(t, "the wait", time.Since(began), time.Second)
	})
}

func TestAWaitForMemoryDoesNotCountAgainstTheClient(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		dial := serve(t)
		time.AfterFunc(5*time.Second, hog(t, dial).ReleaseMemory)
		c, client := dial()
		go func() { _, _ = client.Write(make([]byte, 2*socket.Chunk)) }() // the reader counts what arrives
		c.SetReadLimit(socket.ReadLimit{Deadline: time.Now().Add(time.Second), PerChunk: time.Second})
		_, err := c.ReadFrame(c, 2*socket.Chunk)
		testkit.Must(t, err)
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
