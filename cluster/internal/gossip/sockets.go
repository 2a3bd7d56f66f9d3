package gossip

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/sluicemq/sluice/internal/network"
)

const (
	// freePortTries allows for a free TCP port whose UDP twin is taken.
	freePortTries = 10
	// maxPacketBytes is more than any UDP packet holds.
	maxPacketBytes = 64 << 10
	// errorPause keeps a socket that fails, as when the process has no descriptors left, from spinning.
	errorPause = 50 * time.Millisecond
)

// sockets is the gossip port, on which memberlist takes both streams and packets.
type sockets struct {
	listener net.Listener
	conn     net.PacketConn
	logger   *slog.Logger

	streams chan net.Conn
	packets chan *memberlist.Packet
	closed  chan struct{}
	serving sync.WaitGroup
	close   func()
}

func listen(on network.Network, bind netip.AddrPort, logger *slog.Logger) (*sockets, error) {
	s := &sockets{logger: logger, streams: make(chan net.Conn), packets: make(chan *memberlist.Packet), closed: make(chan struct{})}
	err := s.bind(on, bind)
	for try := 1; err != nil && bind.Port() == 0 && try < freePortTries; try++ {
		err = s.bind(on, bind)
	}
	if err != nil {
		return nil, err
	}
	s.serving.Go(func() { s.repeat(s.accept) })
	s.serving.Go(func() {
		buffer := make([]byte, maxPacketBytes)
		s.repeat(func() error { return s.receive(buffer) })
	})
	s.close = sync.OnceFunc(func() {
		close(s.closed)
		_, _ = s.listener.Close(), s.conn.Close() // neither holds anything unsent
		s.serving.Wait()
	})
	return s, nil
}

func (s *sockets) bind(on network.Network, address netip.AddrPort) (err error) {
	if s.listener, err = on.Listen(address); err != nil {
		return err
	}
	if s.conn, err = on.ListenPacket(netip.AddrPortFrom(address.Addr(), s.port())); err != nil {
		return errors.Join(err, s.listener.Close())
	}
	return nil
}

func (s *sockets) port() uint16 { return network.ListenAddr(s.listener).Port() }

// repeat calls take until its socket is closed.
func (s *sockets) repeat(take func() error) {
	for {
		if err := take(); errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.logger.Debug("cannot read from the gossip port", "error", err)
			time.Sleep(errorPause)
		}
	}
}

func (s *sockets) accept() error {
	stream, err := s.listener.Accept()
	if err != nil {
		return err
	}
	select {
	case s.streams <- stream:
		return nil
	case <-s.closed:
		return stream.Close()
	}
}

func (s *sockets) receive(buffer []byte) error {
	n, from, err := s.conn.ReadFrom(buffer)
	if err != nil || n == 0 { // memberlist reads a packet's first byte unchecked
		return err
	}
	select {
	case s.packets <- &memberlist.Packet{Buf: slices.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
	case <-s.closed:
	}
	return nil
}
