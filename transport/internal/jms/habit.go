package jms

import (
	"net"
	"sync"

	"github.com/sluicemq/sluice/internal/jmsmodel"
)

// maxHabits bounds those of a server. One more takes the place of any.
const maxHabits = 4096

// habits remembers at which redelivery count an application gives a failed message back, by a poison ack
// or by closing its consumer. No client says so beforehand, and one that is about to should neither be
// charged for another run nor be kept waiting for it. A habit outlasts a connection, as some
// applications open one for each message.
type habits struct {
	mu     sync.Mutex
	limits map[habit]int
}

// habit names an application's consumers of one destination.
type habit struct {
	host, user string
	from       jmsmodel.Destination
}

func (c *consumer) habit() habit {
	login := &c.session.client.Login
	host, _, _ := net.SplitHostPort(login.Remote) // without one, the user tells applications apart
	return habit{host, login.User, c.From}
}

func (hs *habits) goesOn(h habit, count int) bool {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	limit, known := hs.limits[h]
	return !known || count < limit
}

func (hs *habits) gaveUp(h habit, count int) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if limit, known := hs.limits[h]; known {
		hs.limits[h] = min(limit, count)
		return
	}
	for other := range hs.limits {
		if len(hs.limits) < maxHabits {
			break
		}
		delete(hs.limits, other)
	}
	hs.limits[h] = count
}

// ranAgain forgets a habit that has been broken.
func (hs *habits) ranAgain(h habit, count int) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if count >= hs.limits[h] {
		delete(hs.limits, h)
	}
}
