package broker

import (
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

// The bounds of one session.
const (
	MaxProducers = 16384
	maxConsumers = 4096
	// MaxRequests counts those that are unanswered and those whose answer is unread.
	MaxRequests = 65536
	// promptEnds is how many consumers end at once with it.
	promptEnds = 32
)

// Session is one client connection. Its methods wait for no other node and no other client,
// except Events, and take effect in the order they are called. Each that takes a Request leads
// to one Reply.
type Session struct {
	broker   *Broker
	identity auth.Identity
	may      auth.Permissions
	// connection says that it counts against the connection limits.
	connection bool
	// serial counts the connections of this run of the node, and since is when it began.
	serial uint64
	since  int64
	// hangUp is the function of OnDisconnect, and disconnected says that its time has come.
	hangUp       func()
	disconnected bool
	// ended is why it is over; nothing happens after that.
	ended *refusal.Error
	// givenUp counts the commands that its end has proposed.
	givenUp int

	outbox
	footprint
	// requests counts against MaxRequests.
	requests int

	producers map[string]*producer
	// rested has the producers that have been at rest since they were last looked through.
	rested []*producer
	// widestWindow is the largest ever granted, which a client may still be relying on.
	widestWindow int
	consumers    map[ConsumerID]*consumer
	// sources counts the queues that its merges read.
	sources int
	// cancels holds what Cancel can still withdraw.
	cancels map[Request]func()
	// permits has the claims of each that it holds.
	permits map[uint64][]account.Claim
	// escrows has what the XA branches that it prepared have acked.
	escrows map[fsm.Xid]ackedLeases
	// number names it in the log, once it has asked for a client id or a temporary.
	number   uint64
	clientID string
	// party is set once it has been introduced.
	party *presence.Party
}

// do runs one request under the lock, and replies for it if it is refused on the spot.
func (s *Session) do(request Request, run func() *refusal.Error) { s.lookAndDo(request, nil, run) }

// lookAndDo is for a request that reads records which may be only on disk. Look reads them first, so
// that they are in memory for run.
func (s *Session) lookAndDo(request Request, look func(fsm.View), run func() *refusal.Error) {
	b := s.broker
	b.replica.Lock()
	defer b.replica.Unlock()
	if look != nil {
		b.replica.Look(look)
	}
	if s.ended != nil {
		return
	}
	if s.requests++; s.requests > MaxRequests {
		s.end(refusal.New(refusal.WindowExceeded, "the client has more than %d requests unanswered or unread; read the replies before sending more", MaxRequests), true)
		return
	}
	var refused *refusal.Error
	if s.identity.Inspect {
		refused = b.unready(electionGrace)
	}
	if refused == nil {
		refused = run()
	}
	if refused != nil {
		s.reply(&Reply{Request: request, Err: refused})
	}
}

func (s *Session) reply(r *Reply) {
	if r.Request == 0 && r.Err == nil {
		s.requests--
		return
	}
	s.send(r)
}

// replyWhenApplied proposes a command whose answer is all that the request needs.
func (s *Session) replyWhenApplied(request Request, command fsm.Command) {
	s.broker.proposals.Propose(command, replica.OnAnswer(func(a *fsm.Answer) { s.reply(&Reply{Request: request, Err: a.Refusal}) }))
}

// Cancel withdraws a blocked publish or transaction, or a waiting Acquire. Its Reply is then
// canceled, or its real outcome if that came first.
func (s *Session) Cancel(request Request) {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	if cancel := s.cancels[request]; cancel != nil && s.ended == nil {
		cancel()
	}
}

// Close says that the connection is gone. Consumers that were not stopped are presumed dead.
func (s *Session) Close() {
	s.broker.replica.Lock()
	defer s.broker.replica.Unlock()
	s.end(refusal.New(refusal.Canceled, "the session is closed"), !s.broker.draining.Load())
	s.broker.memory.repay(s)
}

// end frees all that the session holds. Blame says that a message may have caused it.
func (s *Session) end(cause *refusal.Error, blame bool) {
	if s.ended != nil {
		return
	}
	b := s.broker
	s.ended = cause
	for _, p := range s.producers {
		p.abandon()
	}
	for _, id := range slices.Sorted(maps.Keys(s.consumers)) { // neighbours in the state's trees, mostly
		s.giveUp(s.consumers[id].detach(blame))
	}
	for _, cancel := range s.cancels {
		cancel()
	}
	for permit := range s.permits {
		s.abandonPermit(permit)
	}
	s.unregister()
	b.parties.Remove(s.party)
	b.sessions.remove(s)
	delete(b.memory.starved, s)
	s.signal()
}

// giveUp proposes the end of something that the session held. Once it has ended, all but the first few of those
// make way for other clients.
func (s *Session) giveUp(command fsm.Command) {
	if s.ended != nil {
		s.givenUp++
	}
	if s.givenUp > promptEnds {
		s.broker.proposals.Trickle(command)
	} else {
		s.broker.proposals.Propose(command, nil)
	}
}

func (s *Session) drain() {
	for _, c := range s.consumers {
		c.updateCredit()
	}
	s.send(new(Draining))
}
