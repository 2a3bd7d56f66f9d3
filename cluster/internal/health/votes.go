package health

import (
	"sync/atomic"

	"github.com/sluicemq/sluice/cluster/raftlog"
)

// VoteGate says whom a node may help to elect. An election is safe because every voter in it holds
// all that it acknowledged. An unsure one may not, so it could elect a node that lacks confirmed
// entries. The zero value allows anyone.
type VoteGate struct {
	limit atomic.Pointer[voteLimit]
}

type voteLimit struct {
	// after is the last term in which a vote may have been given and forgotten.
	after uint64
	// best is the best log among all voters, or nil until they have all been heard.
	best *raftlog.End
}

func (g *VoteGate) shut(term uint64) { g.limit.Store(&voteLimit{after: term}) }

func (g *VoteGate) open() { g.limit.Store(nil) }

// OpenFor allows votes for a log that is at least as good as the best among all voters. It leaves
// alone a gate that is open to anyone.
func (g *VoteGate) OpenFor(best raftlog.End) {
	if limit := g.limit.Load(); limit != nil {
		g.limit.CompareAndSwap(limit, &voteLimit{limit.after, &best})
	}
}

// Limited reports whether there is anyone for whom the node may not vote.
func (g *VoteGate) Limited() bool { return g.limit.Load() != nil }

// Shut reports whether it may vote for nobody.
func (g *VoteGate) Shut() bool {
	limit := g.limit.Load()
	return limit != nil && limit.best == nil
}

// Allows reports whether it may help to elect, in a term, a node whose log has the given end.
func (g *VoteGate) Allows(term, lastTerm, lastIndex uint64) bool {
	limit, candidate := g.limit.Load(), raftlog.End{Term: lastTerm, Index: lastIndex}
	return limit == nil || limit.best != nil && term > limit.after && candidate.Compare(*limit.best) >= 0
}
