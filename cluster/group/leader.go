package group

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// termInterval backs up Raft's observer, which says nothing when only the term changes.
const termInterval = 200 * time.Millisecond

// leadership is one leader's term as this node sees it, or a time without a leader.
// Whatever depends on who leads runs under its context.
type leadership struct {
	leader, name string // empty without a leader
	term         uint64
	since        time.Time
	ctx          context.Context
	end          context.CancelFunc

	// open is set on the leader once an entry of its own has applied.
	open atomic.Bool
	// brokenAt is when a follower's link to the leader broke, while it stays broken.
	brokenAt atomic.Pointer[time.Time]
	// lostAt is since when this node has had no leader that it can reach, or nil. Raft goes
	// on naming a dead leader for seconds.
	lostAt atomic.Pointer[time.Time]
}

func newLeadership(ctx context.Context, leader, name string, term uint64) *leadership {
	l := &leadership{leader: leader, name: name, term: term, since: time.Now()}
	l.ctx, l.end = context.WithCancel(ctx)
	if leader == "" {
		l.lostAt.Store(&l.since)
	}
	return l
}

// leaderTracker knows who leads.
type leaderTracker struct {
	core    *core
	latest  atomic.Pointer[leadership]
	changed wait.Signal
	// recheck wakes the elector, when there is reason to think that an election is due.
	recheck wait.Notifier
}

func newLeaderTracker(c *core) *leaderTracker {
	t := &leaderTracker{core: c, recheck: wait.NewNotifier()}
	t.latest.Store(newLeadership(c.Life.Context(), "", "", 0))
	return t
}

func (t *leaderTracker) current() *leadership { return t.latest.Load() }

// leading returns this node's own leadership once it is open, and otherwise nil.
func (t *leaderTracker) leading() *leadership {
	if c, l := t.core, t.current(); l.leader == c.ID && l.open.Load() && c.isLeader() && !c.isolated() {
		return l
	}
	return nil
}

// awaitOther waits until another node leads.
func (t *leaderTracker) awaitOther(ctx context.Context) {
	t.changed.Await(ctx, func() bool {
		leader := t.current().leader
		return leader != "" && leader != t.core.ID
	})
}

// run follows Raft, and starts lead each time that this node is elected. It never blocks on anything else.
func (t *leaderTracker) run(lead func(*leadership)) {
	c, observed := t.core, make(chan raft.Observation, 1)
	c.raft.RegisterObserver(raft.NewObserver(observed, false, func(o *raft.Observation) bool {
		_, isLeaderChange := o.Data.(raft.LeaderObservation)
		return isLeaderChange
	}))
	ticks := time.NewTicker(termInterval)
	defer ticks.Stop()
	for {
		if next := t.update(); next != nil && next.leader == c.ID {
			c.Life.Go(func() { lead(next) })
		}
		select {
		case <-observed:
		case <-ticks.C:
		case <-c.Life.Context().Done():
			return
		}
	}
}

// update returns nil if nothing has changed.
func (t *leaderTracker) update() *leadership {
	c := t.core
	address, id := c.raft.LeaderWithID()
	old, term := t.current(), c.raft.CurrentTerm()
	if string(id) == old.leader && (id == "" || term == old.term) {
		return nil
	}
	next := newLeadership(c.Life.Context(), string(id), raftnet.Name(address), term)
	if lost := old.lostAt.Load(); lost != nil && id == "" {
		next.lostAt.Store(lost)
	}
	t.latest.Store(next)
	old.end()
	t.changed.Fire()
	t.recheck.Notify()
	if id != "" {
		c.Logger.Info("new leader", "leader", next.name, "term", term)
	}
	return next
}
