package jms

import (
	"sync"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Temporaries makes a link's temporary destinations, and tells it of everyone's.
type Temporaries struct {
	session *session

	mu      sync.Mutex
	watcher func(d jmsmodel.Destination, gone bool)
}

// Create makes a destination that ends with the link. It waits, so that a message naming the
// destination cannot arrive anywhere before it exists.
func (ts *Temporaries) Create(d jmsmodel.Destination) *refusal.Error { return ts.change(d, true) }

// Delete ends a destination before its link does.
func (ts *Temporaries) Delete(d jmsmodel.Destination) *refusal.Error { return ts.change(d, false) }

func (ts *Temporaries) change(d jmsmodel.Destination, create bool) *refusal.Error {
	return ts.session.requests.Call(func(r broker.Request) {
		ts.session.Temporary(r, destination.Destination{Name: d.BrokerName(), Topic: d.IsTopic()}, create)
	})
}

// Watch tells watcher of every temporary destination in the cluster, and then of each change.
// A nil watcher stops that.
func (ts *Temporaries) Watch(watcher func(d jmsmodel.Destination, gone bool)) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.watcher = watcher; watcher != nil {
		ts.session.WatchTemporaries()
	}
}

func (ts *Temporaries) changed(e *broker.Temporary) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.watcher != nil {
		ts.watcher(jmsmodel.DestinationOf(e.Name, e.Topic), e.Gone)
	}
}
