package fsm

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// A branch is our part of an XA transaction. Its node buffers the work, as for any transaction, and the log hears of
// it three times: an Enlist says who has the work, a Publish prepares it, and a Complete decides it.

// Xid is a coordinator's name for a branch: its format in decimal, then its global id and its qualifier in hexadecimal,
// with colons between.
type Xid string

// BranchState is how far a branch has come.
type BranchState uint8

// The states. A heuristic one is an operator's decision that the coordinator has yet to forget.
const (
	NoBranch BranchState = iota
	Active
	Prepared
	Committed
	RolledBack
	HeuristicCommit
	HeuristicRollback
)

// Branch names a branch, and who does its work.
type Branch struct {
	Xid Xid
	// Work is the same when a client replays the work after a failover, and differs for any other use of the Xid.
	Work string
	// Link names the connection, and so is new after a failover.
	Link string
}

// Code lists the logged fields.
func (b *Branch) Code(c *codec.Coder) {
	codec.String(c, &b.Xid)
	codec.String(c, &b.Work)
	codec.String(c, &b.Link)
}

// Effort is what a connection has for a branch.
type Effort uint8

// The efforts.
const (
	Idle Effort = iota
	Sending
	// Acking ties the branch to its connection, as a client replays its sends and not its acks.
	Acking
	// Failing rolls the branch back, unless it has been prepared.
	Failing
)

// Enlist tells of the work of a branch that is not prepared, so that no other connection can prepare or commit the
// branch without that work. The answer has the branch's state.
type Enlist struct {
	Branch
	User   string
	Effort Effort
}

func (*Enlist) kind() kind { return kindEnlist }

// Code lists the logged fields.
func (e *Enlist) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	e.Branch.Code(c)
	codec.String(c, &e.User)
	codec.Enum(c, &e.Effort, Failing)
}

func (e *Enlist) apply(m *Machine, from Address) {
	bs := m.branches
	state, refused := bs.admit(&e.Branch, e.User)
	switch {
	case refused != nil, state > Active, e.Effort == Idle:
	case e.Effort == Failing:
		if state == Active {
			state = bs.abort(e.Xid)
		}
	case state == NoBranch && !m.accounts.Meters.Roomy(account.ProducerMetadata, sat.Size{}): // producers keep the other half
		refused = &refusal.Error{Code: refusal.MetadataFull, Limit: "metadata", Message: "the metadata limit has no room to remember " +
			"more XA transactions; commit more in each, or raise it with `sluice usage set --metadata SIZE`"}
	default:
		memo := branchMemo{state: Active, user: e.User, work: e.Work}
		if state = Active; e.Effort == Acking {
			memo.acker = e.Link
		}
		bs.remember(e.Xid, memo)
	}
	m.effects.answer(Answer{To: from, Outcome: Outcome{Refusal: refused}, Branch: state})
}

// branchMemo is a branch that is active or has lately ended. A client that missed the answer to its commit
// replays the whole branch, which must not take effect again.
type branchMemo struct {
	state      BranchState
	user, work string
	// acker is the link that holds its acks, if it has any.
	acker  string
	expiry account.Expiry
	// fading is as for a producer.
	fading bool
}

func (b *branchMemo) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Enum(c, &b.state, HeuristicRollback)
	codec.String(c, &b.user)
	codec.String(c, &b.work)
	codec.String(c, &b.acker)
	b.expiry.Code(c)
	codec.Bool(c, &b.fading)
}

// weighBranchMemo counts its chore too, which has the key again.
func weighBranchMemo(keyBytes int, b *branchMemo) int {
	return 2*(queue.RecordWeight+keyBytes) + len(b.user) + len(b.work) + len(b.acker)
}

// branches is all that are known. None has both a memo and a record in doubt.
type branches struct {
	m       *Machine
	memos   *store.Table[Xid, branchMemo, *branchMemo]
	inDoubt *store.Table[Xid, prepared, *prepared]
	staged  *store.Table[Xid, staged, *staged]

	// These are derived from those in doubt: the room that they hold on each meter, and the memory that they take.
	held      map[account.MeterID]sat.Size
	footprint int
}

func openBranches(m *Machine) *branches {
	s, usage := m.store, &m.root.usage
	bs := &branches{
		m:     m,
		memos: store.Paged[Xid, branchMemo](s, store.BranchMemos, store.AppendString).Metered(usage.MetadataMeter(account.ProducerMetadata), weighBranchMemo),
		inDoubt: store.Resident(s, store.PreparedBranches, store.AppendString, func(p *prepared) Xid { return p.xid }).
			Ordered(cmp.Compare[Xid]).Metered(usage.MetadataMeter(account.QueueMetadata), weighPrepared),
		staged: store.Paged[Xid, staged](s, store.StagedMessages, store.AppendString),
		held:   map[account.MeterID]sat.Size{},
	}
	for _, p := range bs.inDoubt.Sorted() {
		bs.index(p, 1)
		for i := range p.escrows {
			if e := &p.escrows[i]; e.peek(m) != nil {
				e.peek(m).AdoptEscrow(e.leases)
			}
		}
	}
	return bs
}

// look says where a branch stands for some work. Broken says that it is active and can no longer be whole.
func (bs *branches) look(b *Branch, user string) (state BranchState, refused *refusal.Error, broken bool) {
	if p := bs.inDoubt.Peek(b.Xid); p != nil {
		if p.user != user || p.work != b.Work {
			return NoBranch, xidInUse(b.Xid), false
		}
		return p.state, nil, false
	}
	switch memo := bs.memos.Peek(b.Xid); {
	case memo == nil:
		return NoBranch, nil, false
	case memo.user != user:
		return NoBranch, xidInUse(b.Xid), false
	case memo.state != Active && memo.work != b.Work:
		return NoBranch, nil, false
	case memo.state == RolledBack:
		return RolledBack, refusal.New(refusal.Canceled, "XA transaction %s has been rolled back; do its work again in a new one", b.Xid), false
	case memo.work != b.Work:
		return RolledBack, refusal.New(refusal.BadRequest, "XA transaction %s has work on another connection, and is rolled back; "+
			"give each connection a branch of its own, as isSameRM says", b.Xid), true
	case memo.acker != "" && memo.acker != b.Link:
		return RolledBack, refusal.New(refusal.LeaseExpired, "XA transaction %s lost its acks with its connection, and is rolled back; "+
			"do the work again when the messages are redelivered", b.Xid), true
	default:
		return memo.state, nil, false
	}
}

func xidInUse(xid Xid) *refusal.Error {
	return refusal.New(refusal.InUse, "another XA transaction has the id %s; give each its own", xid)
}

// admit is look for Apply.
func (bs *branches) admit(b *Branch, user string) (BranchState, *refusal.Error) {
	state, refused, broken := bs.look(b, user)
	if broken {
		bs.abort(b.Xid)
	}
	return state, refused
}

// abort rolls back an active branch.
func (bs *branches) abort(xid Xid) BranchState {
	memo := bs.memos.Peek(xid)
	bs.remember(xid, branchMemo{state: RolledBack, user: memo.user, work: memo.work})
	return RolledBack
}

func (bs *branches) remember(xid Xid, memo branchMemo) {
	if old := bs.memos.Edit(xid); old != nil {
		memo.expiry = old.expiry
	}
	bs.expireAt(xid, &memo, bs.m.env.Now.Add(safeResendAge))
	bs.memos.Put(xid, &memo)
}

func (bs *branches) forget(xid Xid) {
	if memo := bs.memos.Edit(xid); memo != nil {
		bs.expireAt(xid, memo, sat.Time{})
		bs.memos.Delete(xid)
	}
}

func (bs *branches) expireAt(xid Xid, memo *branchMemo, due sat.Time) {
	bs.m.chores.move(&memo.expiry, due, &chore{kind: expireBranch, id: account.CounterID{Name: string(xid)}}, bs.m.root.level)
}

// expire forgets a memo in two stages, so that it outlasts a cluster that was down for long.
func (bs *branches) expire(xid Xid) {
	memo := bs.memos.Edit(xid)
	if memo.fading {
		bs.memos.Delete(xid)
		return
	}
	memo.fading, memo.expiry = true, account.Expiry{}
	bs.expireAt(xid, memo, bs.m.env.Now.Add(producerLife-safeResendAge))
}
