package peer

import (
	"errors"
	"sync"
)

// ErrAway is a suspended node's answer to those who would replicate with it.
var ErrAway = errors.New("that node takes no part in replication for now")

var errSuspended = errors.New("this node takes no part in replication for now")

// Suspend breaks every connection but calls, and makes and takes no more until resume.
func (l *Link) Suspend() (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.suspensions++
	for conn := range l.conns {
		if conn.replicates {
			_ = conn.socket.Close()
		}
	}
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.suspensions--
	})
}

// Suspended reports whether any Suspend is in force.
func (l *Link) Suspended() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.suspensions > 0
}

// enlist reports whether a connection may carry the given kind. If so, Suspend will find it.
func (l *Link) enlist(conn *Conn, kind Kind) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn.replicates = kind != call
	return !conn.replicates || l.suspensions == 0
}
