package memnet

import (
	"net"
	"net/netip"
	"sync"
)

// maxBacklog bounds the streams that wait to be accepted. A further dial fails.
const maxBacklog = 4096

type listener struct {
	host    *Host
	addr    netip.AddrPort
	changed sync.Cond
	backlog []*conn
	closed  bool
}

// Listen implements network.Network.
func (h *Host) Listen(address netip.AddrPort) (net.Listener, error) {
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	address, err := bind(h, h.listeners, address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(address), Err: err}
	}
	l := &listener{host: h, addr: address, changed: sync.Cond{L: &h.fabric.mu}}
	put(&h.listeners, address.Port(), l)
	return l, nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
		}
		l.changed.Wait()
	}
	accepted := l.backlog[0]
	l.backlog[0], l.backlog = nil, l.backlog[1:]
	return accepted, nil
}

// Close also closes the streams that were never accepted.
func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	if l.closed {
		return &net.OpError{Op: "close", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
	}
	l.close()
	return nil
}

func (l *listener) close() {
	delete(l.host.listeners, l.addr.Port())
	for _, waiting := range l.backlog {
		waiting.close()
	}
	l.closed, l.backlog = true, nil
	l.changed.Broadcast()
}
