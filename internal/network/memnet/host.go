package memnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"

	"github.com/sluicemq/sluice/internal/network"
)

// The ports that a host hands out by itself.
const (
	firstFreePort = 32768
	freePorts     = 1<<16 - firstFreePort
)

// Host is one machine's view of a [Fabric].
type Host struct {
	fabric *Fabric
	addr   netip.Addr

	listeners map[uint16]*listener
	packets   map[uint16]*packetConn
	conns     map[*conn]struct{}
	handedOut int
	crashed   bool
}

var _ network.Network = (*Host)(nil)

// Addr is the host's address.
func (h *Host) Addr() netip.Addr { return h.addr }

// Crash closes all the host's sockets at one moment, as the death of a process does, and lets it open
// no more. From then on [Fabric.Host] returns a new host for its address.
func (h *Host) Crash() {
	f := h.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if h.crashed {
		return
	}
	h.crashed, f.hosts[h.addr] = true, &Host{fabric: f, addr: h.addr, handedOut: h.handedOut}
	for _, l := range h.listeners {
		l.close()
	}
	for _, c := range h.packets {
		c.close()
	}
	for c := range h.conns {
		c.close()
	}
}

// LookupHost resolves IP literals, and the names given to [Fabric.SetName].
func (h *Host) LookupHost(_ context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	h.fabric.mu.Lock()
	defer h.fabric.mu.Unlock()
	if addrs := h.fabric.names[host]; len(addrs) > 0 {
		return slices.Clone(addrs), nil
	}
	return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
}

// DialContext connects to the first of a host's addresses that accepts.
func (h *Host) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	targets, err := h.resolve(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	for _, target := range targets {
		dialed, cause := h.dial(ctx, target)
		if cause == nil {
			return dialed, nil
		}
		err = &net.OpError{Op: "dial", Net: network, Addr: net.TCPAddrFromAddrPort(target), Err: cause}
	}
	return nil, err
}

func (h *Host) resolve(ctx context.Context, network, address string) (targets []netip.AddrPort, err error) {
	if network != "tcp" {
		return nil, net.UnknownNetworkError(network)
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, &net.AddrError{Err: "invalid port", Addr: address}
	}
	addrs, err := h.LookupHost(ctx, host)
	for _, addr := range addrs {
		targets = append(targets, netip.AddrPortFrom(addr.Unmap(), uint16(port)))
	}
	return targets, err
}

func (h *Host) dial(ctx context.Context, target netip.AddrPort) (*conn, error) {
	f := h.fabric
	for ctx.Err() == nil {
		f.mu.Lock()
		mended := f.mended
		if h.crashed || !f.faults[link{h.addr, target.Addr()}].Cut && !f.faults[link{target.Addr(), h.addr}].Cut {
			defer f.mu.Unlock()
			return h.connect(target)
		}
		f.mu.Unlock()
		select {
		case <-mended:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (h *Host) connect(target netip.AddrPort) (*conn, error) {
	if h.crashed {
		return nil, syscall.ENETDOWN
	}
	other := h.fabric.hosts[target.Addr()]
	if other == nil {
		return nil, syscall.EHOSTUNREACH
	}
	l := other.listeners[target.Port()]
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	if len(l.backlog) == maxBacklog {
		return nil, syscall.ETIMEDOUT // not a refusal: the listener is alive
	}
	dialed, accepted := newStream(h, other, netip.AddrPortFrom(h.addr, h.nextPort()), target)
	l.backlog = append(l.backlog, accepted)
	l.changed.Broadcast()
	return dialed, nil
}

func (h *Host) nextPort() uint16 {
	h.handedOut++
	return uint16(firstFreePort + h.handedOut%freePorts)
}

// bind checks or chooses the address of a new socket, given the others of its kind.
func bind[S any](h *Host, sockets map[uint16]*S, address netip.AddrPort) (netip.AddrPort, error) {
	if h.crashed {
		return address, syscall.ENETDOWN
	}
	if addr := address.Addr(); addr != h.addr && !addr.IsUnspecified() {
		return address, syscall.EADDRNOTAVAIL
	}
	port := address.Port()
	for tries := 0; address.Port() == 0 && tries < freePorts && (port == 0 || sockets[port] != nil); tries++ {
		port = h.nextPort()
	}
	if sockets[port] != nil {
		return address, syscall.EADDRINUSE
	}
	return netip.AddrPortFrom(h.addr, port), nil
}
