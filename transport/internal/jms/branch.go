package jms

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/send"
)

// maxPrepared bounds the branches that a link remembers having prepared. It does not hear of those that are decided
// through another connection, so one more takes the place of any.
const maxPrepared = 4096

// Outcome hears where a step has left a branch.
type Outcome func(fsm.BranchState, *refusal.Error)

// Branches is a link's part in XA transactions. Until it is prepared, a branch is one of the link's Transactions,
// whose name is its Xid.
type Branches struct {
	session *session
	linkID  string
	local   *Transactions
	// ended has the open branches whose work has ended with acks.
	ended map[fsm.Xid]*endedBranch

	mu       sync.Mutex
	prepared map[fsm.Xid]*uncommitted
}

// endedBranch keeps the consumers that have closed meanwhile, since it can be prepared only while they hold their messages.
type endedBranch struct {
	acks  map[*held]AckKind
	stops []func()
}

func newBranches(s *session, linkID string, local *Transactions) *Branches {
	return &Branches{session: s, linkID: linkID, local: local, ended: map[fsm.Xid]*endedBranch{}, prepared: map[fsm.Xid]*uncommitted{}}
}

// Start opens a branch, or else joins or resumes it. Work is as for fsm.Branch.
func (bs *Branches) Start(xid fsm.Xid, work string) *refusal.Error {
	if _, err := bs.local.open.Find(string(xid)); err == nil {
		return nil
	}
	if len(work) > MaxName {
		return nameTooLong(work)
	}
	if err := bs.local.Begin(string(xid)); err != nil {
		return err
	}
	tx, _ := bs.local.open.Find(string(xid))
	tx.State.branch = fsm.Branch{Xid: xid, Work: work, Link: bs.linkID}
	return nil
}

// End ends or suspends a session's work in a branch. From here on a failover no longer makes the client roll back, so
// the log must know if there is anything that a replay would lack.
func (bs *Branches) End(xid fsm.Xid, done request.Done) {
	tx, err := bs.local.open.Find(string(xid))
	if err != nil {
		done(nil) // it has been rolled back, which the next step finds out
		return
	}
	effort := fsm.Sending
	if messages, doomed := tx.Messages(); len(tx.State.acks) > 0 || doomed != nil {
		effort = fsm.Acking
	} else if len(messages) == 0 {
		done(nil)
		return
	}
	if tx.State.enlisted = true; len(tx.State.acks) > 0 && bs.ended[xid] == nil {
		bs.ended[xid] = &endedBranch{acks: tx.State.acks}
	}
	bs.enlist(tx.State.branch, effort, func(_ fsm.BranchState, err *refusal.Error) { done(err) })
}

// StopLater is Consumers.Stop for a consumer that a branch needs, and reports whether it is one. A client puts off the
// close by itself only until the branch's work has ended.
func (bs *Branches) StopLater(name string, seen int64) bool {
	for _, b := range bs.ended {
		for h := range b.acks {
			if h.consumer.name == name {
				b.stops = append(b.stops, func() { bs.local.consumers.Stop(func(other string) bool { return other == name }, seen, nil) })
				return true
			}
		}
	}
	return false
}

// closing returns the outcome for the last step of an open branch, which also stops the consumers that it has kept.
func (bs *Branches) closing(xid fsm.Xid, outcome Outcome) Outcome {
	b := bs.ended[xid]
	if delete(bs.ended, xid); b == nil || len(b.stops) == 0 {
		return outcome
	}
	return func(state fsm.BranchState, err *refusal.Error) {
		outcome(state, err)
		bs.session.after(0, func() { // an outcome may run under the consumers' lock
			for _, stop := range b.stops {
				stop()
			}
		})
	}
}

func (bs *Branches) enlist(branch fsm.Branch, effort fsm.Effort, outcome Outcome) {
	bs.session.Enlist(bs.session.requests.Add(request.Handler{Replied: func(r *broker.Reply) { outcome(r.Branch, r.Err) }}), branch, effort)
}

// Prepare votes on a branch. A state below fsm.Prepared says that it had no work, and is over. A refusal other than
// an Undecided one says that it is rolled back. Prepare reports false for a branch that the link does not know.
func (bs *Branches) Prepare(xid fsm.Xid, outcome Outcome) (known bool) {
	if bs.finish(xid, true, outcome) {
		return true
	}
	bs.mu.Lock()
	earlier := bs.prepared[xid]
	bs.mu.Unlock()
	if earlier != nil {
		bs.enlist(earlier.branch, fsm.Idle, outcome)
	}
	return earlier != nil
}

// Undecided reports whether a step that was so refused may have taken effect.
func Undecided(err *refusal.Error) bool {
	return err.Code == refusal.Unavailable || err.Code == refusal.OutcomeUnknown
}

// finish prepares an open branch or commits it in one phase, and reports whether there was one.
func (bs *Branches) finish(xid fsm.Xid, prepare bool, outcome Outcome) bool {
	tx, err := bs.local.open.End(string(xid))
	if err != nil {
		return false
	}
	work, consumers, outcome := &tx.State, bs.local.consumers, bs.closing(xid, outcome)
	messages, doomed := tx.Messages()
	publish := &send.Publish{Messages: messages, Acks: consumers.consumed(work.acks), Branch: work.branch, Prepare: prepare}
	switch {
	case doomed != nil:
		bs.fail(work, doomed, outcome)
	case len(messages)+len(publish.Acks) > 0:
		publish.Done = func(err *refusal.Error) {
			switch {
			case err != nil:
				bs.fail(work, err, outcome)
			case prepare:
				bs.remember(work, consumers.escrow(work.acks))
				outcome(fsm.Prepared, nil)
			default:
				consumers.committed(work.acks)
				outcome(fsm.Committed, nil)
			}
		}
		bs.local.producer.sendOwn(work.first, publish)
	case prepare || bs.session.client.Reconnected: // an earlier connection, or another, may have had work
		consumers.committed(work.acks)
		bs.enlist(work.branch, fsm.Idle, outcome)
	default:
		consumers.committed(work.acks)
		outcome(fsm.Committed, nil)
	}
	return true
}

// fail rolls a branch back for a cause, unless this is the replay of one that has been prepared.
func (bs *Branches) fail(work *uncommitted, cause *refusal.Error, outcome Outcome) {
	if Undecided(cause) {
		outcome(fsm.NoBranch, cause)
		return
	}
	bs.enlist(work.branch, fsm.Failing, func(state fsm.BranchState, err *refusal.Error) {
		switch {
		case err != nil && Undecided(err):
			outcome(state, err)
		case err == nil && state >= fsm.Prepared && state != fsm.RolledBack:
			outcome(state, nil)
		default:
			bs.local.consumers.rolledBack(work.acks, func() { outcome(fsm.RolledBack, cause) })
		}
	})
}

func (bs *Branches) remember(work *uncommitted, escrowed map[*held]AckKind) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	for xid := range bs.prepared {
		if len(bs.prepared) < maxPrepared {
			break
		}
		delete(bs.prepared, xid)
	}
	bs.prepared[work.branch.Xid] = &uncommitted{branch: work.branch, acks: escrowed}
}

// Complete decides a branch, whichever connection has prepared it. With the state fsm.RolledBack, a refusal says why
// a commit in one phase has failed.
func (bs *Branches) Complete(xid fsm.Xid, decision fsm.Decision, outcome Outcome) {
	tx, notOpen := bs.local.open.Find(string(xid))
	switch {
	case notOpen != nil:
		bs.completePrepared(xid, decision, outcome)
	case decision == fsm.Commit:
		outcome(fsm.Active, fsm.NotPrepared(xid))
	case decision == fsm.CommitOnePhase:
		bs.finish(xid, false, outcome)
	default:
		if outcome = bs.closing(xid, outcome); tx.State.enlisted { // which frees its Xid, and nothing waits for that
			bs.enlist(tx.State.branch, fsm.Failing, func(fsm.BranchState, *refusal.Error) {})
		}
		bs.local.Rollback(string(xid), func(err *refusal.Error) { outcome(fsm.RolledBack, err) })
	}
}

func (bs *Branches) completePrepared(xid fsm.Xid, decision fsm.Decision, outcome Outcome) {
	bs.mu.Lock()
	work := bs.prepared[xid]
	delete(bs.prepared, xid)
	bs.mu.Unlock()
	var link string
	if work != nil {
		link = bs.linkID
	}
	bs.session.Complete(bs.session.requests.Add(request.Handler{Replied: func(r *broker.Reply) {
		if !r.Reclaimed {
			outcome(r.Branch, r.Err)
			return
		}
		bs.local.consumers.reclaim(work.acks)
		bs.local.consumers.rolledBack(work.acks, func() { outcome(r.Branch, r.Err) })
	}}), xid, decision, link)
}

// Recover lists the branches in doubt that the user may decide.
func (bs *Branches) Recover() ([]fsm.Xid, *refusal.Error) {
	xids, err := bs.session.InDoubt(bs.session.socket.Context())
	return xids, refused(err)
}

// escrow is committed for a branch that has only been prepared. It returns the acks that a rollback would undo.
func (cs *Consumers) escrow(acks map[*held]AckKind) map[*held]AckKind {
	cs.mu.Lock()
	escrowed := maps.Clone(acks)
	maps.DeleteFunc(escrowed, func(h *held, kind AckKind) bool { return kind != Consumed || h.settled })
	cs.mu.Unlock()
	cs.committed(acks)
	return escrowed
}

// reclaim has consumers hold again what they had acked, as their clients are about to redeliver it.
func (cs *Consumers) reclaim(acks map[*held]AckKind) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	consumers := map[*consumer]bool{}
	for h := range acks {
		h.settled, consumers[h.consumer] = false, true
		h.consumer.held = append(h.consumer.held, h)
	}
	for c := range consumers {
		slices.SortFunc(c.held, func(a, b *held) int { return cmp.Compare(a.serial, b.serial) })
	}
	cs.keepRenewing()
}
