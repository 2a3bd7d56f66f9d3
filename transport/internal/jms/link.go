package jms

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// linger is how long the sends of a client that has left may still take.
	linger = 10 * time.Second
	// drainGrace is how long a client may go on acking once the node begins to stop.
	drainGrace = 3 * time.Second
)

// Client is who logs in.
type Client struct {
	Login auth.Login
	// ID is unique in the cluster, and owns durable subscriptions. It may be empty.
	ID string
	// Resends says that after losing its connection it repeats the unanswered sends, and
	// Reconnected that this has just happened.
	Resends, Reconnected bool
	// Failed hears why the node is about to close the socket.
	Failed func(*refusal.Error)
}

// Done hears how a request ended. Like every function given to a Link, it runs under the
// link's lock, so it may queue frames but not call the link.
type Done func(*refusal.Error)

// Link is a logged-in client's session. Its methods are for the socket's reader alone.
type Link struct {
	// ID is unique in the cluster, and in the form of a JMS connection id.
	ID string

	socket  *Socket
	client  Client
	session *broker.Session
	stop    context.CancelFunc
	unwatch func() bool // stops a hangup from waking a blocked reader
	pumped  chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	closing bool

	lastRequest broker.Request
	requests    map[broker.Request]request

	lastSeq      uint64
	streams      map[string]*stream
	transactions map[string]*transaction
	buffered     int

	lastConsumer broker.ConsumerID
	consumers    map[broker.ConsumerID]*consumer
	named        map[string]*consumer
	lastSerial   int64
	renewal      *time.Timer
	watcher      func(d Destination, gone bool)
}

type request struct {
	replied func(*broker.Reply)
	stream  *stream // set for a publish
}

// Open logs a client in.
func (s *Socket) Open(client Client) (*Link, *refusal.Error) {
	client.Login.Remote, client.Login.ClientName = s.RemoteAddr().String(), client.ID
	session, err := s.server.broker.Connect(s.Context(), client.Login)
	if err != nil {
		return nil, refused(err)
	}
	ctx, stop := context.WithCancel(s.server.sockets.Context())
	l := &Link{
		ID: "ID:" + rand.Text(), socket: s, client: client, session: session, stop: stop, pumped: make(chan struct{}),
		requests: map[broker.Request]request{}, streams: map[string]*stream{}, transactions: map[string]*transaction{},
		consumers: map[broker.ConsumerID]*consumer{}, named: map[string]*consumer{},
		// Serials from before a failover are lower than any given after it.
		lastSerial: time.Now().UnixMicro(),
	}
	l.changed.L = &l.mu
	l.unwatch = context.AfterFunc(s.Context(), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.changed.Broadcast()
	})
	s.LoggedIn()
	go l.pump(ctx)
	if err := l.claim(); err != nil {
		_ = l.Close() // nothing was sent
		return nil, err
	}
	return l, nil
}

func (l *Link) claim() *refusal.Error {
	if l.client.ID == "" {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.call(func(r broker.Request) { l.session.Claim(r, l.client.ID, l.client.Reconnected) })
	if err != nil && err.Code == refusal.InUse {
		return refusal.New(BadClientID, "%s", err.Message)
	}
	return err
}

// Close lets what the client has asked for take effect, and ends the session. Consumers
// that were not stopped first are presumed dead. The error says that some sends were dropped.
func (l *Link) Close() (err *refusal.Error) {
	l.mu.Lock()
	l.closing = true
	patience := time.AfterFunc(linger, l.stop)
	l.await(func() bool { return len(l.requests) == 0 && len(l.streams) == 0 })
	patience.Stop()
	if len(l.streams) > 0 {
		err = refusal.New(refusal.OutcomeUnknown, "the connection closed with sends still waiting, which may be lost; "+
			"wait for each send, or see what blocks them with sluice explain")
	}
	l.charge(-l.buffered)
	clear(l.streams)
	clear(l.consumers)
	l.mu.Unlock()
	l.session.Close()
	l.unwatch()
	l.stop()
	<-l.pumped
	l.socket.LoggedOut()
	return err
}

// await releases the lock until ready holds, which it reports, or the session has ended.
func (l *Link) await(ready func() bool) bool {
	for !ready() {
		select {
		case <-l.pumped:
			return false
		default:
			l.changed.Wait()
		}
	}
	return true
}

func (l *Link) register(r request) broker.Request {
	l.lastRequest++
	l.requests[l.lastRequest] = r
	return l.lastRequest
}

// ask numbers a request whose outcome done will hear. Nobody waits for it if done is nil.
func (l *Link) ask(done Done) broker.Request {
	if done == nil {
		return 0
	}
	return l.register(request{replied: func(r *broker.Reply) { done(r.Err) }})
}

// call makes a request and waits for its outcome.
func (l *Link) call(send func(broker.Request)) *refusal.Error {
	var reply *broker.Reply
	send(l.register(request{replied: func(r *broker.Reply) { reply = r }}))
	if !l.await(func() bool { return reply != nil }) {
		return refusal.New(refusal.Unavailable, "the session has ended; connect again")
	}
	return reply.Err
}

// after runs f under the lock once d has passed, and sends what it queues.
func (l *Link) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		l.mu.Lock()
		f()
		l.mu.Unlock()
		_ = l.socket.Flush() // the reader learns of a failure
	})
}

// pump passes the session's events to the client. It asks for more only when the last are
// written, so a slow reader's backlog stays with the broker.
func (l *Link) pump(ctx context.Context) {
	var events []broker.Event
	var err error
	for {
		if events, err = l.session.Events(ctx, events); err != nil {
			break
		}
		l.mu.Lock()
		for _, event := range events {
			l.handle(event)
		}
		l.changed.Broadcast()
		l.mu.Unlock()
		if l.socket.Flush() == nil {
			l.ackWritten(events)
		}
		clear(events)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closing {
		l.fail(refused(err))
	}
	close(l.pumped)
	l.changed.Broadcast()
}

func (l *Link) fail(err *refusal.Error) {
	l.client.Failed(err)
	l.socket.Hangup()
}

func (l *Link) handle(event broker.Event) {
	switch e := event.(type) {
	case *broker.Reply:
		if r, ok := l.requests[e.Request]; ok {
			delete(l.requests, e.Request)
			r.replied(e)
		}
	case *broker.Blocked:
		if s := l.requests[e.Request].stream; s != nil {
			s.blocked = true
		}
	case *broker.Delivery:
		l.deliver(e)
	case *broker.Stopped:
		l.stopped(e)
	case *broker.Temporary:
		if l.watcher != nil {
			l.watcher(destinationOf(e.Name, e.Topic), e.Gone)
		}
	case *broker.Draining:
		if l.renewal == nil { // it holds nothing
			l.leave()
		} else {
			l.after(drainGrace, l.leave)
		}
	}
}

// leave sends the client to another node, charging no attempt for what it still holds.
func (l *Link) leave() {
	if l.closing {
		return
	}
	for _, c := range l.consumers {
		l.stopConsumer(c, UnknownSerial, nil)
	}
	l.fail(refusal.New(refusal.Unavailable, "this node is stopping; connect to another"))
}
