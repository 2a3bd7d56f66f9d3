package accept

import (
	"container/list"
	"sync"
)

// Lobby holds the connections that have no session. One more than Limit evicts the oldest.
type Lobby struct {
	Limit int

	mu        sync.Mutex
	strangers list.List // of *Stranger, oldest first
}

// Stranger is a connection as a Lobby knows it.
type Stranger struct {
	// Evict ends the connection. It must not block.
	Evict func()

	place *list.Element
}

// Enter puts s last.
func (l *Lobby) Enter(s *Stranger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strangers.Len() == l.Limit {
		l.strangers.Remove(l.strangers.Front()).(*Stranger).Evict()
	}
	s.place = l.strangers.PushBack(s)
}

// Leave takes out a stranger that has entered, if it is still there.
func (l *Lobby) Leave(s *Stranger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strangers.Remove(s.place)
}
