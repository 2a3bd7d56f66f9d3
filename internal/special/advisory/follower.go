package advisory

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/presence"
)

// askEvery is how often the nodes are asked who has come and gone, while anybody wants to know.
const askEvery = 100 * time.Millisecond

// follower makes the advisories of connections, consumers and producers.
type follower struct {
	directory *presence.Directory
	wake      chan struct{}

	mu sync.Mutex
	// feeds has a channel for each that is yet to be told what exists, and nil for the others.
	feeds map[*Feed]chan struct{}
}

func newFollower(d *presence.Directory) *follower {
	return &follower{directory: d, wake: make(chan struct{}, 1), feeds: map[*Feed]chan struct{}{}}
}

// join returns a channel that is closed once the feed has been told what exists.
func (fo *follower) join(f *Feed) <-chan struct{} {
	fo.mu.Lock()
	defer fo.mu.Unlock()
	fo.feeds[f] = make(chan struct{})
	select {
	case fo.wake <- struct{}{}:
	default:
	}
	return fo.feeds[f]
}

func (fo *follower) leave(f *Feed) {
	fo.mu.Lock()
	defer fo.mu.Unlock()
	delete(fo.feeds, f)
}

func (fo *follower) run(ctx context.Context) {
	var mirror *presence.Mirror
	for ctx.Err() == nil {
		var again <-chan time.Time
		if told, joining := fo.sort(); len(told)+len(joining) == 0 {
			mirror = nil
		} else {
			if mirror == nil {
				mirror = fo.directory.Mirror()
			}
			refresh(ctx, mirror, told, joining)
			again = time.After(askEvery)
		}
		select {
		case <-again:
		case <-fo.wake:
		case <-ctx.Done():
		}
	}
}

// sort parts the feeds that know what exists from those that are to be told now.
func (fo *follower) sort() (told []*Feed, joining map[*Feed]chan struct{}) {
	fo.mu.Lock()
	defer fo.mu.Unlock()
	joining = map[*Feed]chan struct{}{}
	for f, joined := range fo.feeds {
		if joined == nil {
			told = append(told, f)
		} else {
			joining[f], fo.feeds[f] = joined, nil
		}
	}
	return told, joining
}

func refresh(ctx context.Context, mirror *presence.Mirror, told []*Feed, joining map[*Feed]chan struct{}) {
	mirror.Refresh(ctx, func(p *presence.Party, left bool) { announce(mirror, p, left, told) })
	if len(joining) == 0 {
		return
	}
	feeds := slices.Collect(maps.Keys(joining))
	for _, p := range mirror.Parties() {
		announce(mirror, p, false, feeds)
	}
	for _, joined := range joining {
		close(joined)
	}
}

func announce(mirror *presence.Mirror, p *presence.Party, left bool, feeds []*Feed) {
	if len(feeds) == 0 {
		return
	}
	n := &news{family: connections, about: p.Destination(), advice: p.Advice(), bytes: p.Bytes()}
	switch {
	case p.Consumer != nil:
		n.family, n.peers = consumers, mirror.Peers(p)
	case p.Producer != nil:
		n.family, n.peers = producers, mirror.Peers(p)
	}
	if left {
		n.advice = &jmsmodel.Departure{Of: n.advice}
	}
	for _, f := range feeds {
		f.offer(n)
	}
}
