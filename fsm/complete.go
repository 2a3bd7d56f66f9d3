package fsm

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// A Complete is a few bytes, and does the work of a whole transaction. So an entry begins no more of them once it has
// dealt with completionItems messages and acks, and sends the rest back. A message counts once more for each bytesPerItem.
const (
	completionItems = 4096
	bytesPerItem    = 4096
)

// Decision is what is to become of a branch.
type Decision uint8

// The decisions.
const (
	Commit Decision = iota
	// CommitOnePhase is for a branch whose work is not on the connection that asks.
	CommitOnePhase
	Rollback
	// Forget ends a heuristic branch. From a coordinator it rolls back any other, as on ActiveMQ.
	Forget
)

// Complete decides a branch. No limit refuses it, but it may be Blocked. The answer has the state that the branch is
// left in, is a Duplicate if that was so already, and counts its messages in Moved and its acks in Seen.
type Complete struct {
	Xid      Xid
	Decision Decision
	// User must be the one who prepared it, unless Admin is set.
	User  string
	Admin bool
	// ByHand says that an operator asks, and not the coordinator, which is then told of a heuristic outcome.
	ByHand bool
	// Link, if it is the one that prepared the branch, has a rollback leave the acked messages with their consumers, who
	// redeliver by themselves. The answer's Held counts those.
	Link string
}

func (*Complete) kind() kind { return kindComplete }

// Code lists the logged fields.
func (cmd *Complete) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &cmd.Xid)
	codec.Enum(c, &cmd.Decision, Forget)
	codec.String(c, &cmd.User)
	codec.Bool(c, &cmd.Admin)
	codec.Bool(c, &cmd.ByHand)
	codec.String(c, &cmd.Link)
}

func (cmd *Complete) commits() bool { return cmd.Decision == Commit || cmd.Decision == CommitOnePhase }

func (cmd *Complete) apply(m *Machine, from Address) {
	var answer Answer
	switch p := m.branches.inDoubt.Peek(cmd.Xid); {
	case p == nil:
		answer.Branch, answer.Refusal = cmd.recall(m.branches)
		answer.Duplicate = true
	case p.user != cmd.User && !cmd.Admin:
		answer.Refusal = cmd.notTheirs()
	case p.state == Prepared:
		answer = cmd.decide(m, p)
	default:
		answer = cmd.afterHeuristic(m.branches, p)
	}
	answer.To = from
	m.effects.answer(answer)
}

func (cmd *Complete) notTheirs() *refusal.Error {
	return refusal.New(refusal.PermissionDenied, "XA transaction %s is not one of user %q; only its own user or an admin may end it", cmd.Xid, cmd.User)
}

// recall is for a branch that is not in doubt.
func (cmd *Complete) recall(bs *branches) (BranchState, *refusal.Error) {
	switch memo := bs.memos.Peek(cmd.Xid); {
	case memo == nil, cmd.ByHand:
	case memo.user != cmd.User && !cmd.Admin:
		return NoBranch, cmd.notTheirs()
	case memo.state == Active && cmd.Decision == Commit:
		return Active, NotPrepared(cmd.Xid)
	case memo.state == Active && cmd.Decision == CommitOnePhase:
		bs.abort(cmd.Xid)
		return NoBranch, refusal.New(refusal.NotFound, "XA transaction %s has its work on another connection, and is rolled back; "+
			"commit a branch on its own connection, or prepare it there first", cmd.Xid)
	case memo.state == Active:
		return bs.abort(cmd.Xid), nil
	case memo.state == Committed && cmd.commits(), memo.state == RolledBack && cmd.Decision == Rollback, cmd.Decision == Forget:
		return memo.state, nil
	}
	return NoBranch, refusal.New(refusal.NotFound, "no XA transaction %.300s is in doubt; `sluice xa list` shows those that are", cmd.Xid)
}

// NotPrepared is the refusal of a second phase that had no first.
func NotPrepared(xid Xid) *refusal.Error {
	return refusal.New(refusal.BadRequest, "XA transaction %s is not prepared; prepare it first, or commit it in one phase", xid)
}

func (cmd *Complete) afterHeuristic(bs *branches, p *prepared) Answer {
	answer, committed := Answer{Branch: p.state}, p.state == HeuristicCommit
	switch {
	case cmd.Decision == Forget:
		bs.hold(p, -1)
		answer.Branch = bs.finish(p, committed)
	case cmd.ByHand && cmd.commits() != committed:
		answer.Refusal = refusal.New(refusal.BadRequest, "XA transaction %s has been decided by hand the other way, which cannot be undone", p.xid)
	default:
		answer.Duplicate = true
	}
	return answer
}

func (cmd *Complete) decide(m *Machine, p *prepared) (answer Answer) {
	bs := m.branches
	switch {
	case cmd.ByHand && cmd.Decision == Forget:
		return Answer{Outcome: Outcome{Refusal: refusal.New(refusal.BadRequest, "XA transaction %s is still prepared; commit it or roll it back first", p.xid)}}
	case p.committing && !cmd.commits():
		return Answer{Outcome: Outcome{Refusal: refusal.New(refusal.BadRequest, "the commit of XA transaction %s has begun; commit it again to finish it", p.xid)}}
	case m.room.completed >= completionItems:
		return Answer{Blocked: true}
	}
	items := 1 + p.messages + p.acks + len(p.room)
	m.effects.Work.items += items
	m.room.completed += items + int(p.bytes.Int64()/bytesPerItem)
	if p = bs.inDoubt.Edit(p.xid); p.messages > 0 {
		if cmd.commits() && !bs.publish(p) {
			return Answer{Blocked: true}
		}
		bs.staged.Discard(p.xid, new(staged))
	}
	bs.hold(p, -1)
	reclaim := !cmd.commits() && !cmd.ByHand && cmd.Link == p.link
	for i := range p.escrows {
		if e := &p.escrows[i]; reclaim && e.reclaim(m) {
			answer.Held += int64(e.leases.Len())
		} else {
			e.end(m, cmd.commits())
		}
	}
	answer.Moved, answer.Seen = int64(p.messages), int64(p.acks)
	if !cmd.ByHand {
		answer.Branch = bs.finish(p, cmd.commits())
		return answer
	}
	if p.state, p.room, p.escrows = HeuristicRollback, nil, nil; cmd.commits() {
		p.state = HeuristicCommit
	}
	bs.hold(p, 1)
	answer.Branch = p.state
	return answer
}

// finish leaves only a memo of a branch.
func (bs *branches) finish(p *prepared, committed bool) BranchState {
	memo := branchMemo{state: RolledBack, user: p.user, work: p.work}
	if committed {
		memo.state = Committed
	}
	bs.inDoubt.Delete(p.xid)
	bs.remember(p.xid, memo)
	return memo.state
}

// publish puts a branch's messages into their queues, and reports whether that was all. It always is, unless the
// entry's feeds are full, or its topics have gained so many audiences that it could no longer have been prepared.
func (bs *branches) publish(p *prepared) (done bool) {
	m, s := bs.m, bs.staged.Peek(p.xid)
	all := &Publish{Messages: s.read()}
	pushes, some := all.extraPushes(m), all
	if pushes > 0 && m.room.feeds <= 0 {
		return false
	}
	for pushes > maxPushes && len(some.Messages) > 1 {
		some = &Publish{Messages: some.Messages[:len(some.Messages)/2]}
		pushes = some.extraPushes(m)
	}
	m.room.feeds -= pushes
	m.effects.Work.items += pushes / 4
	m.store.Retain(len(s.encoded))
	waited, delay, lanes := m.env.Now.Sub(p.at), max(p.notBefore.Sub(m.env.Now), 0), some.newLanes()
	for i := range some.Messages {
		msg := &some.Messages[i]
		if msg.TTL > 0 {
			msg.TTL = max(msg.TTL-waited, time.Nanosecond)
		}
		if m.ephemerals.check(msg.Destination()) == nil { // or it goes the way of all else that was there
			m.enqueue(msg, delay, lanes)
		}
	}
	if p.committing = some != all; p.committing {
		bs.stage(p.xid, all.Messages[len(some.Messages):])
	}
	return !p.committing
}

// reclaim reports whether the consumer is there to take its leases back.
func (e *escrow) reclaim(m *Machine) bool {
	c, q := m.queues.editConsumer(e.leases.Consumer())
	return c != nil && q == e.peek(m) && q.Reclaim(e.leases, c)
}

func (e *escrow) end(m *Machine, acked bool) {
	m.jobs.pay(e.leases.Len() + visitSteps)
	if q := e.edit(m); q != nil {
		m.queues.handBack(e.queueRef, q.EndEscrow(e.leases, acked))
		return
	}
	m.root.erased = m.root.Index // the deletion of the queue could not free these
	m.queues.handBack(queueRef{}, e.leases.Abandon())
}

// act records only what an operator has changed.
func (cmd *Complete) act(answer *Answer) Act {
	if !cmd.ByHand || answer.Blocked || answer.Duplicate {
		return Act{}
	}
	act := Act{Verb: "forget", Subject: OnTransaction, Target: string(cmd.Xid)}
	if cmd.Decision != Forget {
		if act.Verb, act.Counts = "rollback", []Count{{"messages", answer.Moved}, {"acks", answer.Seen}}; cmd.commits() {
			act.Verb = "commit"
		}
	}
	return act
}
