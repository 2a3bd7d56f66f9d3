package client

import (
	"context"
	"crypto/rand"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/transport/wire"
)

const (
	defaultGiveUp = 30 * time.Second
	// closeTimeout bounds each of Close's two waits: for consumers, then for confirms.
	closeTimeout = 5 * time.Second
	// maxNotices bounds the calls of OnBlocked and OnError that wait behind a slow one.
	// Further ones are dropped.
	maxNotices = 1024
)

// Client is a connection to a cluster. It is safe for use by many goroutines.
type Client struct {
	settings
	// name is unique in the cluster, and starts the name of each producer.
	name    string
	notices chan func()

	// mu guards what follows and all that hangs from it: links, producers, consumers and
	// confirms. It is never held across I/O or a user's code.
	mu sync.Mutex
	// link takes new work, and is nil while there is none. links adds those that drain.
	link  *link
	links map[*link]struct{}
	// cluster is the id that a node last named, and learned where its nodes are, but for the addresses that Dial was given.
	cluster string
	learned []endpoint
	// dialing is set while it tries to reach another node.
	dialing *dialing
	// down is why calls fail at once: the client is closed, or has given up waiting.
	down *Error
	// changed is closed and replaced whenever link or down is set.
	changed chan struct{}
	closing bool

	// serial numbers producers and subscriptions. No number is used twice, so that a frame
	// resent to another node cannot name somebody else's delivery.
	serial    uint64
	producers map[stream]*producer
	sides     sides
	sweepAt   int
	consumers map[*consumer]struct{}
	// acquires numbers the requests to quotas with no gaps, as a node remembers a fixed span of them.
	acquires uint64
	// failure is what the next Flush returns.
	failure error
}

// Dial connects to one of the servers, trying them in order, and learns of the other nodes from it:
//
//	host1,host2:7400
//	sluice://user:password@host1,host2?prefetch=10&queue_prefetch=1&topic_prefetch=100
//	sluices://host1,host2?discover=false
//
// It fails at once if none is listening, and waits if they are only not ready yet.
// The context bounds the dial, not the client's life.
func Dial(ctx context.Context, servers string, options ...DialOption) (*Client, error) {
	c := &Client{
		settings: settings{
			hello:         wire.Hello{Version: wire.Version, Discover: true},
			dial:          new(net.Dialer).DialContext,
			queuePrefetch: wire.Unset,
			topicPrefetch: wire.Unset,
			giveUpAfter:   defaultGiveUp,
		},
		name:      rand.Text()[:16],
		links:     map[*link]struct{}{},
		changed:   make(chan struct{}),
		producers: map[stream]*producer{},
		consumers: map[*consumer]struct{}{},
	}
	if err := c.parseServers(servers); err != nil {
		return nil, err
	}
	for _, option := range options {
		option(&c.settings)
	}
	l, err := c.dialFirst(ctx)
	if err != nil {
		return nil, err
	}
	if c.onBlocked != nil || c.onError != nil {
		c.notices = make(chan func(), maxNotices)
		go func() {
			for notice := range c.notices {
				notice()
			}
		}()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.adopt(l)
	return c, nil
}

// Flush waits until every publish and release begun before it has an answer. It returns
// the first failure since the last Flush among the publishes whose calls did not wait.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	var unanswered []*Confirm
	for _, p := range c.producers {
		for o := p.head; o != nil; o = o.next {
			unanswered = append(unanswered, &o.Confirm)
		}
	}
	for l := range c.links {
		for _, w := range l.waiters {
			if r, ok := w.(*releasing); ok {
				unanswered = append(unanswered, &r.Confirm)
			}
		}
	}
	c.mu.Unlock()

	// The last of a producer is answered last, so going backwards sleeps least often.
	for _, confirm := range slices.Backward(unanswered) {
		if err := confirm.await(ctx); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	failure := c.failure
	c.failure = nil
	return failure
}

// Close stops the consumers, flushes and disconnects. It waits up to 5 s for running
// handlers and up to 5 s for confirms, and returns what Flush would.
func (c *Client) Close() error {
	c.mu.Lock()
	if c.closing {
		c.mu.Unlock()
		return nil
	}
	c.closing = true
	consumers := slices.Collect(maps.Keys(c.consumers))
	for _, k := range consumers {
		k.stop(errClosed)
	}
	c.mu.Unlock()

	finishing, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, k := range consumers {
		select {
		case <-k.finished:
		case <-finishing.Done():
			k.interrupt()
		}
	}
	flushing, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	err := c.Flush(flushing)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = errClosed
	c.endDialing()
	for l := range c.links {
		l.fail(errClosed)
	}
	c.failAll()
	if c.notices != nil {
		close(c.notices)
	}
	if err == nil || flushing.Err() != nil {
		err = c.failure
	}
	return err
}

// route is the link for new work, or nil. A draining link serves while it has handlers to
// finish and no successor, as they may need to publish or acquire in order to end.
func (c *Client) route() *link {
	if l := c.link; l != nil && (!l.draining || len(l.subscriptions) > 0) {
		return l
	}
	return nil
}

// failAll ends every wait for a link with c.down.
func (c *Client) failAll() {
	for _, p := range c.producers {
		p.failAll(c.down)
	}
	c.announce()
}

func (c *Client) announce() {
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Client) notify(notice func()) {
	if c.down == errClosed {
		return
	}
	select {
	case c.notices <- notice:
	default:
	}
}

func (c *Client) report(err error) {
	if c.onError != nil {
		c.notify(func() { c.onError(err) })
	}
}
