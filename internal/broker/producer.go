package broker

import (
	"container/list"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/refusal"
)

// producer is one ordered stream of publications. When one has to wait, so do those behind
// it, and nobody else.
type producer struct {
	session *Session
	// id is its client's name for it, and name the log's.
	id, name string
	// rested says that it is among its session's.
	rested bool
	// unanswered and bytes count all its publications, wherever they are.
	unanswered int
	bytes      int64

	// waiting has not been proposed. earliestDeadline is no later than any of theirs.
	waiting          []*publication
	earliestDeadline int64
	// waitlist is where it waits for room, if it does.
	waitlist *waitlist
	place    *list.Element
	// listing is its entry among all the blocked producers.
	listing listing
	// fetching says that records which its first publication needs are being read from disk.
	fetching bool

	// proposed counts those in the log, of which lastProposed is the last. Those that come
	// back blocked collect in bounced until all are back, so that the order survives.
	proposed     int
	lastProposed uint64
	bounced      []*publication

	// skipped is why this node last refused one, and shedFrom the first that it shed.
	skipped  refusal.Code
	shedFrom uint64
	// splitting says that the one at shedFrom was turned back for its key.
	splitting bool
}

func (p *producer) accept(pub *publication) {
	s, memory, stream := p.session, &p.session.broker.memory, &pub.command.Stream
	if p.unanswered > 0 && p.bytes+pub.cost > int64(s.widestWindow) {
		s.end(refusal.New(refusal.WindowExceeded, "a producer sent %d bytes beyond its window of %d; wait for replies before sending more",
			p.bytes+pub.cost-int64(s.widestWindow), s.widestWindow), false)
		return
	}
	if stream.Seq <= p.shedFrom || stream.Seen >= p.shedFrom {
		p.shedFrom, p.splitting = 0, false
	}
	if p.shedFrom != 0 && !p.splitting || !memory.admits(&s.footprint, pub.cost) {
		p.shed(pub)
		return
	}
	if p.unanswered++; p.unanswered == 1 {
		memory.activate(&s.footprint, 1)
	}
	p.bytes += pub.cost
	memory.charge(&s.footprint, pub.cost)
	if len(p.waiting) == 0 && len(p.bounced) == 0 && s.broker.admission.admit(pub, nil) {
		return
	}
	p.wait(pub)
	switch {
	case p.waitlist != nil && !pub.mayWait(s.broker.replica.Now()):
		p.expire()
	case !memory.keepsBlocked(&s.footprint, pub.cost):
		p.unwait(len(p.waiting) - 1)
		p.release(pub)
		p.shed(pub)
		p.resume()
	}
}

// shed leaves a publication with its client, who is to send it again.
func (p *producer) shed(pub *publication) {
	if p.shedFrom == 0 {
		p.shedFrom = pub.command.Seq
	}
	refused := overloaded("this node's memory for producers is in use; send again shortly, or raise --memory-limit")
	b := p.session.broker
	refused.RetryAfter = max(refused.RetryAfter, b.memory.resendPause(pub.cost, b.replica.Now()))
	pub.record(refused)
	p.session.reply(&Reply{Request: pub.request, Window: InitialWindow, Err: refused})
}

func (p *producer) wait(pub *publication) {
	p.waiting = append(p.waiting, pub)
	p.noteWaiting(pub)
}

func (p *producer) noteWaiting(pub *publication) {
	s := p.session
	s.broker.memory.block(&s.footprint, pub.cost)
	s.cancels[pub.request] = pub.cancel
	if p.earliestDeadline = least(p.earliestDeadline, pub.due(s.broker.replica.Now())); !pub.command.MayBlock {
		p.earliestDeadline = s.broker.replica.Now()
	}
	if p.waitlist != nil && p.earliestDeadline != 0 && p.earliestDeadline < p.listing.due {
		s.broker.admission.relist(p)
	}
}

func (p *producer) unwait(i int) {
	pub := p.waiting[i]
	if p.waitlist != nil && p.waitlist.earmarked == pub {
		p.session.broker.admission.endEarmark(p.waitlist)
	}
	p.session.broker.memory.block(&p.session.footprint, -pub.cost)
	delete(p.session.cancels, pub.request)
	if i > 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
		return
	}
	p.waiting[0] = nil
	p.waiting = p.waiting[1:]
}

// resume proposes waiting publications until one has to wait on.
func (p *producer) resume() {
	a := p.session.broker.admission
	for len(p.waiting) > 0 && len(p.bounced) == 0 {
		if !a.admit(p.waiting[0], nil) {
			return
		}
		p.unwait(0)
	}
	a.leave(p)
}

// expire refuses the waiting publications whose patience is over, for what holds the first.
// A resend stays until it is first, when the state machine can be asked.
func (p *producer) expire() {
	b := p.session.broker
	p.earliestDeadline = 0
	for i := len(p.waiting) - 1; i > 0; i-- {
		if pub := p.waiting[i]; pub.mayWait(b.replica.Now()) || pub.resent {
			b.admission.decided(b.replica.State(), pub)
			p.earliestDeadline = least(p.earliestDeadline, pub.due(b.replica.Now()))
		} else {
			p.unwait(i)
			p.refuse(pub, p.waitlist.causeFor(pub, len(p.waiting)), p.waitlist.meter)
		}
	}
	p.earliestDeadline = least(p.earliestDeadline, p.waiting[0].due(b.replica.Now()))
	b.admission.relist(p)
	p.resume()
}

// propose sends a publication to the log, claiming the room that it is going to take.
func (p *producer) propose(pub *publication) {
	b, stream := p.session.broker, &pub.command.Stream
	stream.After, stream.Skipped = 0, p.skipped
	if p.proposed > 0 {
		stream.After = p.lastProposed
	}
	p.proposed++
	p.lastProposed, p.skipped = stream.Seq, ""
	b.admission.claim(pub.claims, 1)
	b.proposals.Propose(&pub.command, pub)
	pub.acked = takeAcked(pub.acks)
}

// refuse answers for a publication that never reached the log.
func (p *producer) refuse(pub *publication, refused *refusal.Error, meter account.MeterID) {
	p.skipped = refused.Code
	if meter.Kind == account.QuotaMeter {
		p.session.broker.recorder.QuotaRefused(meter.CounterID)
	}
	p.finish(pub, fsm.Outcome{Refusal: refused})
}

func (p *producer) finish(pub *publication, outcome fsm.Outcome) {
	window := p.session.grantWindow(pub)
	p.release(pub)
	pub.record(outcome.Refusal)
	p.session.reply(&Reply{Request: pub.request, Err: outcome.Refusal, ID: outcome.ID, Duplicate: outcome.Duplicate, Window: window})
}

func (p *producer) release(pub *publication) {
	memory, own := &p.session.broker.memory, &p.session.footprint
	memory.charge(own, -pub.cost)
	p.bytes -= pub.cost
	if p.unanswered--; p.unanswered == 0 {
		memory.activate(own, -1)
		p.noteRest()
	}
}

// abandon drops what has not been proposed, when the session ends.
func (p *producer) abandon() {
	b := p.session.broker
	for len(p.waiting) > 0 {
		p.release(p.waiting[0])
		p.unwait(0)
	}
	for _, pub := range p.bounced {
		b.memory.block(&p.session.footprint, -pub.cost)
		p.release(pub)
	}
	p.bounced = nil
	b.admission.leave(p)
}

// least is the lesser of two deadlines or timeouts, where 0 is none.
func least(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
