// Package ports reserves loopback ports for servers that tests start, stop and start again.
//
// A port that was free when it was picked is anyone's as soon as its listener closes: the system
// may give it to another listener or to an outgoing connection. A reservation is an idle
// connection that was accepted on the port. The system picks no port that a socket holds, while
// a server may still ask for it by number, as any does that restarts before its clients hang up.
//
// Keeping the listener open was turned down: a stopped server must refuse its clients. So was a
// loopback address for each server: macOS answers only on 127.0.0.1.
package ports

import (
	"errors"
	"net"
	"net/netip"
	"testing"
)

// Reservation keeps a port from those who ask the system for any free one.
type Reservation struct {
	dialed, accepted *net.TCPConn
}

// Reserve picks a free port on 127.0.0.1. Nothing listens on it.
func Reserve() (*Reservation, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	dialed, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		return nil, err
	}
	for {
		accepted, err := listener.AcceptTCP()
		if err != nil {
			return nil, errors.Join(err, dialed.Close())
		}
		if accepted.RemoteAddr().String() == dialed.LocalAddr().String() {
			return &Reservation{dialed, accepted}, nil
		}
		accepted.Close() // a client of whoever had the port before
	}
}

// ForTest reserves an address until the test ends.
func ForTest(t testing.TB) netip.AddrPort {
	t.Helper()
	reserved, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reserved.Release)
	return reserved.Addr()
}

// Addr is the reserved address.
func (r *Reservation) Addr() netip.AddrPort { return r.accepted.LocalAddr().(*net.TCPAddr).AddrPort() }

// Release gives the port back.
func (r *Reservation) Release() {
	r.dialed.Close()
	r.accepted.Close()
}
