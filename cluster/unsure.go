package cluster

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
)

const rollCallInterval = 100 * time.Millisecond

// logEnd is the last entry of a log. Raft takes the greater for the better log.
type logEnd struct{ term, index uint64 }

func (e logEnd) compare(other logEnd) int {
	return cmp.Or(cmp.Compare(e.term, other.term), cmp.Compare(e.index, other.index))
}

// franchise is whom a node may help to elect. An election is safe because every voter in it holds
// all that it acknowledged. An unsure one may not, so it could elect a node that lacks confirmed
// entries. The zero value allows anyone.
type franchise struct {
	terms atomic.Pointer[franchiseTerms]
}

type franchiseTerms struct {
	// after is the last term in which a vote may have been given and forgotten.
	after uint64
	// best is the best log among all voters, or nil until they have all been heard.
	best *logEnd
}

func (f *franchise) withhold(term uint64) { f.terms.Store(&franchiseTerms{after: term}) }

func (f *franchise) restore() { f.terms.Store(nil) }

func (f *franchise) withheld() bool {
	terms := f.terms.Load()
	return terms != nil && terms.best == nil
}

func (f *franchise) allows(term, lastTerm, lastIndex uint64) bool {
	terms := f.terms.Load()
	return terms == nil || terms.best != nil && term > terms.after && (logEnd{lastTerm, lastIndex}).compare(*terms.best) >= 0
}

// seekFranchise lets an unsure node vote for the best log, once every voter has said what it holds.
// A confirmed entry was on a majority, so unless a majority lost it, the best log has it.
func (n *Host) seekFranchise() {
	for warned := false; pause(n.ctx, rollCallInterval); {
		terms, doubt := n.franchise.terms.Load(), n.dir.Identity().Doubt
		if terms == nil || doubt == nil {
			return
		}
		if !n.hasLostLeader() {
			continue
		}
		best, present, whole := n.callRoll()
		lost := best.compare(logEnd{doubt.Term, doubt.Index}) < 0
		// A voter that has no log may have been the only other to hold what we lost.
		if !present || lost && !whole {
			continue
		}
		if lost && !warned {
			warned = true
			n.log.Error("no voter holds the end of this node's log; whatever it confirmed is lost",
				"from_entry", best.index+1, "to_entry", doubt.Index)
		}
		n.franchise.terms.CompareAndSwap(terms, &franchiseTerms{terms.after, &best})
		n.doubt.ring()
	}
}

// callRoll finds the best log among the voters, and says whether all are present and all have logs.
// A voter whose directory was emptied or lost its identity is present under its name.
func (n *Host) callRoll() (best logEnd, present, whole bool) {
	own, voters := n.report(), votersOf(n.members())
	reports, names := n.probeAll(n.ctx, n.neighbours(), pollTimeout), map[string]bool{}
	reports[raft.ServerID(n.id)] = own
	for _, r := range reports {
		names[r.Name] = true
	}
	present, whole = len(voters) > 0, true
	for _, voter := range voters {
		r, answered := reports[voter.ID]
		present, whole = present && (answered || names[nameOf(voter)]), whole && answered && !r.Sidelined
		if r.logEnd().compare(best) > 0 {
			best = r.logEnd()
		}
	}
	return best, present, whole
}

// refuseSoleDoubt stops an only voter that has lost more than its last append. It would elect itself.
func (n *Host) refuseSoleDoubt() error {
	voters, doubt := votersOf(n.members()), n.dir.Identity().Doubt
	if doubt != nil && doubt.Deep && len(voters) == 1 && string(voters[0].ID) == n.id {
		return datadir.Damaged("%s", doubt.Cause)
	}
	return nil
}

// mergeDoubts keeps the worse of a doubt that was never settled and a new one. Either may be nil.
func mergeDoubts(old, found *datadir.Doubt) *datadir.Doubt {
	if old == nil || found != nil && (logEnd{found.Term, found.Index}).compare(logEnd{old.Term, old.Index}) > 0 {
		return found
	}
	return old
}
