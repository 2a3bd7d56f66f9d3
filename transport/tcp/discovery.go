package tcp

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/transport/wire"
)

// listingPeriod is how often a listing that clients hold is compared with the Directory.
const listingPeriod = 500 * time.Millisecond

// Directory knows the cluster's id, and where clients reach the other members and this node.
type Directory interface {
	Directory() (cluster string, others, own []string)
}

// listing is one answer of the Directory.
type listing struct {
	cluster     string
	others, own []string
	// valid ends when there is a newer listing.
	valid   context.Context
	outdate context.CancelFunc
}

// frame shuffles the others, so that this node's clients spread over them when it goes.
func (l *listing) frame() *wire.Nodes {
	addresses := slices.Concat(l.others, l.own)
	rand.Shuffle(len(l.others), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	return &wire.Nodes{Cluster: l.cluster, Addresses: addresses[:min(len(addresses), wire.MaxAddresses)]}
}

// listings shares one poll of the Directory among all connections.
type listings struct {
	polling sync.Once
	mu      sync.Mutex
	latest  *listing
}

func (ls *listings) refresh(directory Directory) *listing {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	cluster, others, own := directory.Directory()
	old := ls.latest
	if old != nil && old.cluster == cluster && slices.Equal(old.others, others) {
		return old
	}
	ls.latest = &listing{cluster: cluster, others: others, own: own}
	ls.latest.valid, ls.latest.outdate = context.WithCancel(context.Background())
	if old != nil {
		old.outdate()
	}
	return ls.latest
}

func (s *Server) pollDirectory() {
	for ticks := time.Tick(listingPeriod); ; s.listings.refresh(s.Directory) {
		select {
		case <-ticks:
		case <-s.sockets.Context().Done():
			return
		}
	}
}

// announceNodes sends the listing now, and again after each change. No goroutine waits meanwhile.
func (c *conn) announceNodes() error {
	s := c.server
	s.listings.polling.Do(func() { s.sockets.Go(s.pollDirectory) })
	l := s.listings.refresh(s.Directory)
	if err := c.send(l.frame()); err != nil {
		return err
	}
	held, release := context.WithCancel(c.socket.Context())
	unwatch := context.AfterFunc(l.valid, release)
	context.AfterFunc(held, func() {
		if unwatch(); c.socket.Context().Err() == nil {
			_ = c.announceNodes() // a failed write hangs up
		}
	})
	return nil
}
