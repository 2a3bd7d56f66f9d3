package admin

import (
	"context"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// MaxTransactions bounds a page of them.
const MaxTransactions = 1000

// Transactions is the XA transactions that are in doubt.
type Transactions struct{ *Caller }

// Transactions lists them, and decides them by hand.
func (c *Caller) Transactions() Transactions { return Transactions{c} }

var branchStates = map[fsm.BranchState]string{
	fsm.Prepared: "prepared", fsm.HeuristicCommit: "heuristic_commit", fsm.HeuristicRollback: "heuristic_rollback",
	fsm.Committed: "committed", fsm.RolledBack: "rolled_back",
}

// TransactionInfo describes one.
type TransactionInfo struct {
	Xid   string `json:"xid"`
	State string `json:"state"`
	User  string `json:"user"`
	// Client is the JMS connection that prepared it, and the number of the command that began it.
	Client   string    `json:"client"`
	Prepared time.Time `json:"prepared"`
	Messages int       `json:"messages"`
	Bytes    int64     `json:"bytes"`
	Acks     int       `json:"acks"`
	// To and From name the first few destinations of its messages, and queues of its acks.
	To   []destination.Name `json:"to"`
	From []destination.Name `json:"from"`
}

// TransactionPage is some of them, in the order of their Xids.
type TransactionPage struct {
	Transactions []TransactionInfo `json:"transactions"`
	// Next is what to list after for the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// List is a page of those after an Xid. One may hold anybody's queues, so the caller must be able to view them all.
func (t Transactions) List(ctx context.Context, after string, limit int) (TransactionPage, error) {
	var all []fsm.InDoubt
	err := t.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := p.NeedOver(access.View, access.Everything); refused != nil {
			return refused
		}
		all = state.InDoubt()
		return nil
	})
	page := TransactionPage{Transactions: []TransactionInfo{}}
	if all = slices.DeleteFunc(all, func(b fsm.InDoubt) bool { return string(b.Xid) <= after }); len(all) > limit {
		all, page.Next = all[:limit], string(all[limit-1].Xid)
	}
	for _, b := range all {
		page.Transactions = append(page.Transactions, TransactionInfo{
			Xid: string(b.Xid), State: branchStates[b.State], User: b.User, Client: b.Work, Prepared: time.Unix(0, b.Since.Nanos()).UTC(),
			Messages: b.Messages, Bytes: b.Bytes.Int64(), Acks: b.Acks, To: append([]destination.Name{}, b.To...), From: append([]destination.Name{}, b.From...),
		})
	}
	return page, err
}

// Decided is what became of a transaction, with the messages and acks that this request dealt with.
type Decided struct {
	Xid      string `json:"xid"`
	State    string `json:"state"`
	Messages int64  `json:"messages"`
	Acks     int64  `json:"acks"`
}

// Decide commits a transaction or rolls it back, which its coordinator is then told until one of them forgets it.
func (t Transactions) Decide(ctx context.Context, xid string, decision fsm.Decision) (Decided, error) {
	if err := t.RequireAdmin(ctx); err != nil {
		return Decided{}, err
	}
	for {
		a, err := t.command(ctx, &fsm.Complete{Xid: fsm.Xid(xid), Decision: decision, User: t.identity.User, Admin: true, ByHand: true})
		if err != nil || !a.Blocked {
			return Decided{Xid: xid, State: branchStates[a.Branch], Messages: a.Moved, Acks: a.Seen}, err
		}
	}
}

// TransactionCounts sums those in doubt.
type TransactionCounts struct {
	ByState map[string]int
	// Oldest is how long the first of those that await a decision has been prepared.
	Oldest explain.Seconds
}

// Count covers the caller's own, unless it may view everything. It does not wait for the replica to be current.
func (t Transactions) Count() (counts TransactionCounts, err error) {
	err = t.look(func(state fsm.View, p *auth.Permissions) error {
		counts = TransactionCounts{ByState: map[string]int{}}
		for _, each := range [...]fsm.BranchState{fsm.Prepared, fsm.HeuristicCommit, fsm.HeuristicRollback} {
			counts.ByState[branchStates[each]] = 0
		}
		seesAll := p.Allows(access.View, access.Everything)
		for _, b := range state.InDoubt() {
			if !seesAll && b.User != t.identity.User {
				continue
			}
			if counts.ByState[branchStates[b.State]]++; b.State == fsm.Prepared {
				counts.Oldest = max(counts.Oldest, explain.Seconds(time.Duration(t.replica.Now()-b.Since.Nanos()).Seconds()))
			}
		}
		return nil
	})
	return counts, err
}
