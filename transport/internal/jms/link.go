package jms

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/socket"
	"github.com/sluicemq/sluice/transport/internal/transaction"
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
	// Connection is the id that the client has given its connection, if its protocol has that.
	Connection string
	// Resends says that after losing its connection it repeats the unanswered sends, and
	// Reconnected that this has just happened.
	Resends, Reconnected bool
	// LeavesUnanswered says that it may close a connection and open the next without waiting for the
	// node, which then may still hold its ID.
	LeavesUnanswered bool
	// Failed hears why the node is about to close the socket.
	Failed func(*refusal.Error)
}

// Link is a logged-in client. It and its parts are for the socket's reader alone. A function that
// is given to them may run on another goroutine and under a lock, so it may queue frames but not
// call the link.
type Link struct {
	// ID is unique in the cluster, and in the form of a JMS connection id.
	ID string

	Producer     *Producer
	Producers    *Producers
	Consumers    *Consumers
	Transactions *Transactions
	Branches     *Branches
	Temporaries  *Temporaries

	session *session
	closing atomic.Bool
	// stop asks pump to return, and pumping ends when it has.
	stop    context.CancelFunc
	pumping context.Context
}

// session is what the parts of a link share. None of its fields changes.
type session struct {
	*broker.Session
	requests *request.Table
	socket   *socket.Conn
	client   Client
	habits   *habits
	special  *special.Destinations
}

// fail ends the connection, and tells the client why.
func (s *session) fail(err *refusal.Error) {
	s.client.Failed(err)
	s.socket.Hangup()
}

// after runs f once d has passed, and sends what it queues.
func (s *session) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		f()
		_ = s.socket.Flush() // the reader learns of a failure
	})
}

// Open logs a client in.
func (s *Socket) Open(client Client) (*Link, *refusal.Error) {
	client.Login.Remote, client.Login.ClientName = s.RemoteAddr().String(), client.ID
	connected, err := s.server.broker.Connect(s.Context(), client.Login)
	if err != nil {
		return nil, refused(err)
	}
	s.LoggedIn()
	l := newLink(s.server, &session{Session: connected, requests: request.NewTable(), socket: s.Conn, client: client, special: s.server.special, habits: &s.server.habits})
	if err := l.claim(); err != nil {
		_ = l.Close() // nothing was sent
		return nil, err
	}
	connected.Introduce(cmp.Or(client.Connection, l.ID))
	return l, nil
}

func newLink(server *Server, s *session) *Link {
	l := &Link{ID: "ID:" + rand.Text(), session: s, Temporaries: &Temporaries{session: s}}
	budget := server.pool.NewBudget()
	open := transaction.NewTable[uncommitted](budget, server.broker.MaxTransaction())
	l.Producer, l.Consumers = newProducer(s, l.ID, budget), newConsumers(s, open)
	l.Transactions = &Transactions{open: open, producer: l.Producer, consumers: l.Consumers}
	l.Producers = &Producers{user: s.User(), parties: server.broker.Parties(), byID: map[jmsmodel.MemberID]*presence.Party{}}
	l.Branches = newBranches(s, l.ID, l.Transactions)

	// The pump outlives a hangup, for the replies to what the client sent before it.
	ctx, stop := context.WithCancel(server.sockets.Context())
	pumping, pumped := context.WithCancel(context.Background())
	l.stop, l.pumping = stop, pumping
	go func() {
		defer pumped()
		l.pump(ctx)
	}()
	return l
}

func (l *Link) claim() *refusal.Error {
	s := l.session
	if s.client.ID == "" {
		return nil
	}
	claim := func() *refusal.Error {
		return s.requests.Call(func(r broker.Request) { s.Claim(r, s.client.ID, s.client.Reconnected) })
	}
	if s.client.LeavesUnanswered {
		claim = s.onceReleased(claim)
	}
	err := claim()
	if err != nil && err.Code == refusal.InUse {
		return refusal.New(BadClientID, "%s", err.Message)
	}
	return err
}

// Close lets what the client has asked for take effect, and ends the session. Consumers
// that were not stopped first are presumed dead. The error says that some sends were dropped.
func (l *Link) Close() (err *refusal.Error) {
	l.closing.Store(true)
	l.Consumers.stopDelivering()
	patience := time.AfterFunc(linger, l.stop)
	if !l.Producer.streams.Drain(l.pumping) {
		err = refusal.New(refusal.OutcomeUnknown, "the connection closed with sends still waiting, which may be lost; "+
			"wait for each send, or see what blocks them with sluice explain")
	}
	l.session.requests.Drain()
	patience.Stop()

	l.Consumers.close()
	l.Producers.close()
	l.session.Close()
	l.stop()
	<-l.pumping.Done()
	l.Producer.streams.Close()
	l.Transactions.open.Close()
	l.session.socket.LoggedOut()
	return err
}

// pump passes the session's events to the parts, and writes what they queue.
func (l *Link) pump(ctx context.Context) {
	s := l.session
	defer s.requests.Close()
	err := s.socket.Pump(ctx, s.Session, func(batch []broker.Event) error {
		s.requests.Dispatch(batch, l.handle)
		if s.socket.Flush() == nil {
			l.Consumers.ackWritten(batch)
		}
		return nil // Close waits for the replies even if nobody can be told
	})
	if !l.closing.Load() {
		s.fail(refused(err))
	}
}

func (l *Link) handle(event broker.Event) {
	switch e := event.(type) {
	case *broker.Delivery:
		l.Consumers.deliver(e)
	case *broker.Stopped:
		l.Consumers.stopped(e)
	case *broker.Temporary:
		l.Temporaries.changed(e)
	case *broker.Draining:
		if l.Consumers.holding() {
			l.session.after(drainGrace, l.leave)
		} else {
			l.leave()
		}
	}
}

// leave sends the client to another node, charging no attempt for what it still holds.
func (l *Link) leave() {
	if l.closing.Load() {
		return
	}
	l.Consumers.StopAll(sentAway)
	l.session.fail(refusal.New(refusal.Unavailable, "this node is stopping; connect to another"))
}
