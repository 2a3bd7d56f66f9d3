package jms

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Temporary creates or deletes a temporary destination, which otherwise ends with the link.
// It waits, so that a message naming the destination cannot arrive anywhere before it exists.
func (l *Link) Temporary(d Destination, create bool) *refusal.Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.call(func(r broker.Request) {
		l.session.Temporary(r, destination.Destination{Name: d.brokerName(), Topic: d.IsTopic()}, create)
	})
}

// WatchTemporaries tells watcher of every temporary destination in the cluster, and then of
// each change. A nil watcher stops that.
func (l *Link) WatchTemporaries(watcher func(d Destination, gone bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watcher = watcher; watcher != nil {
		l.session.WatchTemporaries()
	}
}
