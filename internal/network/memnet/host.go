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
	handedOut int
}

var _ network.Network = (*Host)(nil)

// Addr is the host's address.
func (h *Host) Addr() netip.Addr { return h.addr }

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
		healed := f.cuts[between(h.addr, target.Addr())]
		if healed == nil {
			defer f.mu.Unlock()
			return h.connect(target)
		}
		f.mu.Unlock()
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (h *Host) connect(target netip.AddrPort) (*conn, error) {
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
	dialed, accepted := newStream(h.fabric, netip.AddrPortFrom(h.addr, h.nextPort()), target)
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
