package socket

import (
	"container/list"
	"sync"
)

// lobby holds the connections that are not logged in. At its limit the oldest makes way: if the
// newest were refused, silent peers could keep everyone else out.
type lobby struct {
	limit int

	mu        sync.Mutex
	strangers list.List // of *stranger, oldest first
}

// stranger is a connection as the lobby knows it.
type stranger struct {
	// evict ends the connection. It must not block.
	evict func()
	place *list.Element
}

// enter puts s last.
func (l *lobby) enter(s *stranger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strangers.Len() == l.limit {
		l.strangers.Remove(l.strangers.Front()).(*stranger).evict()
	}
	s.place = l.strangers.PushBack(s)
}

// leave takes out a stranger that has entered, if it is still there.
func (l *lobby) leave(s *stranger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strangers.Remove(s.place)
}
