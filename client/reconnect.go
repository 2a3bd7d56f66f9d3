package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// headStart is how long a node may take to answer before the next is tried as well.
	headStart = 250 * time.Millisecond
	// maxRedial is the longest pause between two tries of one node.
	maxRedial = time.Second
	// loginPause follows a refused login, as a node slows wrong ones for all who share the client's address.
	loginPause = 10 * time.Second
	// minLifetime spaces out connections that end as soon as they are made.
	minLifetime = 50 * time.Millisecond
)

// dialing tries the nodes until one accepts. Each has a goroutine of its own, so that a
// frozen one delays no other.
type dialing struct {
	client    *Client
	endpoints []endpoint
	cancel    context.CancelFunc
	// giveUp runs while there is no link at all.
	giveUp *time.Timer

	mu       sync.Mutex
	failures []error // the latest, by endpoint
}

func (c *Client) newDialing(ctx context.Context, lost endpoint) (context.Context, *dialing) {
	ctx, cancel := context.WithCancel(ctx)
	endpoints := c.endpointsAfter(lost)
	return ctx, &dialing{client: c, endpoints: endpoints, cancel: cancel, failures: make([]error, len(endpoints))}
}

// run returns a link, or nil once ctx ends or hopeless says so after a failure.
func (d *dialing) run(ctx context.Context, hopeless func() bool) *link {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, failed := make(chan *link), make(chan struct{})
	next := time.NewTimer(0)
	defer next.Stop()
	for started := 0; ; {
		select {
		case l := <-found:
			return l
		case <-ctx.Done():
			return nil
		case <-failed:
			if hopeless() {
				return nil
			}
		case <-next.C:
		}
		if started < len(d.endpoints) {
			go d.try(ctx, started, found, failed)
			started++
			next.Reset(headStart)
		}
	}
}

// try dials one node again and again. The pause is a fraction of the time spent so far,
// so a short outage such as an election ends almost as soon as it could.
func (d *dialing) try(ctx context.Context, node int, found chan<- *link, failed chan<- struct{}) {
	for began := time.Now(); ; {
		l, err := d.client.handshake(ctx, d.endpoints[node])
		if err == nil {
			select {
			case found <- l:
			case <-ctx.Done():
				_ = l.conn.Close()
			}
			return
		}
		if ctx.Err() != nil {
			return
		}
		pause := min(max(time.Since(began)/8, minPause), maxRedial)
		if errors.Is(err, ErrUnauthenticated) {
			pause = loginPause
		}
		d.mu.Lock()
		d.failures[node] = err
		d.mu.Unlock()
		select {
		case failed <- struct{}{}:
		case <-ctx.Done():
		}
		if sleep(ctx, pause/2+rand.N(pause/2)) != nil {
			return
		}
	}
}

// allRefused reports whether every node has failed, and none because it is not ready yet.
func (d *dialing) allRefused() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, err := range d.failures {
		if err == nil || errors.Is(err, ErrUnavailable) {
			return false
		}
	}
	return true
}

// explain says why no node accepted. A node's own refusal, as of a wrong password, says more
// than that others could not be reached. A learned address where no node answered may be out of reach by design.
func (d *dialing) explain() *Error {
	d.mu.Lock()
	defer d.mu.Unlock()
	var reasons []string
	for node, err := range d.failures {
		refused, answered := errors.AsType[*Error](err)
		if answered && !refused.has(refusal.Unavailable) {
			return refused
		}
		if to := d.endpoints[node]; answered || to.cluster == "" {
			reasons = append(reasons, fmt.Sprintf("%s: %v", to.address, cmp.Or(err, errors.New("no answer"))))
		}
	}
	return refuse(refusal.Unavailable, "no node can be reached (%s); check the addresses, and that most of the nodes are running",
		strings.Join(reasons, "; "))
}

func (c *Client) dialFirst(ctx context.Context) (*link, error) {
	bounded, cancel := context.WithTimeout(ctx, c.giveUpAfter)
	defer cancel()
	dialing, d := c.newDialing(bounded, endpoint{})
	defer d.cancel()
	if l := d.run(dialing, d.allRefused); l != nil {
		return l, nil
	}
	return nil, d.explain().because(ctx.Err())
}

// seekSuccessor looks for a link to take over from old, which is dead, draining or silent.
func (c *Client) seekSuccessor(old *link) {
	if c.dialing != nil {
		return
	}
	ctx, d := c.newDialing(context.Background(), old.endpoint)
	c.dialing = d
	go func() {
		_ = sleep(ctx, minLifetime-time.Since(old.born))
		l := d.run(ctx, func() bool {
			d.giveUpIfShutOut()
			return false
		})
		if l == nil {
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		falseAlarm := c.link != nil && !c.link.draining && c.link.heard.Load()
		if c.dialing == d && !falseAlarm {
			c.adopt(l)
			return
		}
		if c.dialing == d {
			c.endDialing()
		}
		go func() { _ = l.conn.Close() }()
	}()
}

// giveUpIfShutOut fails calls at once if a node has refused the login. Waiting would not mend that, and
// would pass for an outage.
func (d *dialing) giveUpIfShutOut() {
	c := d.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.dialing == d && d.giveUp != nil && d.explain().has(refusal.Unauthenticated) && (c.down == nil || !c.down.has(refusal.Unauthenticated)) {
		d.giveUp.Reset(0)
	}
}

func (c *Client) endDialing() {
	if d := c.dialing; d != nil {
		c.dialing = nil
		d.cancel()
		if d.giveUp != nil {
			d.giveUp.Stop()
		}
	}
}

// lose notes that the link for new work has failed, and bounds the wait for another.
func (c *Client) lose(l *link) {
	c.link = nil
	if c.down == errClosed {
		return
	}
	c.seekSuccessor(l)
	d := c.dialing
	d.giveUp = time.AfterFunc(c.giveUpAfter-l.unanswered, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.dialing == d {
			c.down = d.explain()
			c.report(c.down)
			c.failAll()
		}
	})
}

// adopt makes l the link for new work.
func (c *Client) adopt(l *link) {
	c.endDialing()
	old := c.link
	c.link, c.links[l], c.down = l, struct{}{}, nil
	l.start()
	if old != nil && !old.draining {
		old.fail(errSilent)
	}
	for _, p := range c.producers {
		p.pump()
	}
	for k := range c.consumers {
		k.subscribe()
	}
	c.announce()
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
