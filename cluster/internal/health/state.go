package health

import (
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/internal/defence"
)

// State is what a node has found out about itself. What must outlast a restart it keeps in the identity.
type State struct {
	Votes VoteGate

	dir       *datadir.Dir
	life      *lifetime.Lifetime
	log       *slog.Logger
	wallClock func() time.Time

	// These are read at every request. sidelined is set before the node starts, if at all.
	sidelined bool
	stalled   atomic.Bool
	dispute   atomic.Pointer[datadir.Dispute]

	mu     sync.Mutex
	damage error
	// atRest says that the damage was found by reading files, so a scrub can show that it is gone.
	atRest   bool
	obstacle string // to a rebuild
	scrubs   uint64
	scrubbed time.Time
}

// New returns the state of a node of which nothing is known yet.
func New(dir *datadir.Dir, life *lifetime.Lifetime, log *slog.Logger, wallClock func() time.Time) *State {
	return &State{dir: dir, life: life, log: log, wallClock: wallClock, scrubbed: time.Now()}
}

// Resume takes up what the identity remembers, in a node that has reached the given term.
func (s *State) Resume(term uint64) {
	identity := s.dir.Identity()
	s.dispute.Store(identity.Dispute)
	if identity.Unsure != nil && !defence.Without(defence.Abstention) {
		s.log.Warn("this node is unsure of its log; it does not vote until a leader has refilled it, or every voter is present",
			"cause", identity.Unsure.Cause)
		s.Votes.shut(term)
	}
}

// CaughtUp follows an entry that this run asked for, and so every entry that was confirmed before.
// It reports whether that changed the identity.
func (s *State) CaughtUp() (changed bool, err error) {
	was := s.dir.Identity()
	if was.Admitted && was.Unsure == nil {
		return false, nil
	}
	err = s.dir.Update(func(i *datadir.Identity) {
		if i.Unsure != nil {
			i.Repaired(s.wallClock(), i.Unsure.Cause)
		}
		i.Admitted, i.Rebuilding, i.Unsure = true, false, nil
	})
	if err != nil {
		return false, err
	}
	s.Votes.open()
	if was.Rebuilding || was.Unsure != nil {
		s.log.Info("this node is repaired, and sound again")
	}
	return true, nil
}

// Sideline has the node run without its data, which is damaged.
func (s *State) Sideline(damage error) {
	s.log.Error("this node is damaged; it takes no part until it is rebuilt from a healthy majority", "cause", damage)
	s.sidelined, s.damage = true, damage
}

// Sidelined reports whether the node runs without its data.
func (s *State) Sidelined() bool { return s.sidelined }

// FoundInUse notes damage that the state machine has met, and can serve around.
func (s *State) FoundInUse(damage error) { s.found(damage, false) }

// FoundAtRest notes damage to a file that was only being checked or copied.
func (s *State) FoundAtRest(damage error) { s.found(damage, true) }

func (s *State) found(damage error, atRest bool) {
	s.mu.Lock()
	news := !s.life.Over() && (s.damage == nil || s.atRest && !atRest)
	if news {
		s.damage, s.atRest = damage, atRest
	}
	s.mu.Unlock()
	if news {
		s.log.Error("this node is damaged; it is rebuilt as soon as a healthy majority can spare it", "cause", damage)
	}
}

// Damage is what the node waits to be rebuilt for, or nil.
func (s *State) Damage() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.damage
}

// SetObstacle says why the rebuild has yet to begin.
func (s *State) SetObstacle(obstacle string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.obstacle = obstacle
}

// Scrubbed ends a scrub that found nothing. Damage that was known before it began lay in a file
// that has since been trimmed or compacted away.
func (s *State) Scrubbed(known error) error {
	s.mu.Lock()
	s.scrubs, s.scrubbed = s.scrubs+1, time.Now()
	outlived := known != nil && s.atRest
	if outlived {
		s.damage, s.obstacle = nil, ""
	}
	s.mu.Unlock()
	if !outlived {
		return nil
	}
	return s.Repaired(known)
}

// Repaired counts damage that was made good in place.
func (s *State) Repaired(cause error) error {
	s.log.Warn("repaired damage in the data directory", "cause", cause)
	return s.dir.Update(func(i *datadir.Identity) { i.Repaired(s.wallClock(), cause.Error()) })
}

// Stalled reports whether the disk has stopped answering.
func (s *State) Stalled() bool { return s.stalled.Load() }

// SetStalled changes what Stalled reports.
func (s *State) SetStalled(stalled bool) { s.stalled.Store(stalled) }

// Dispute is the entry on which no majority of the replicas agrees, or nil.
func (s *State) Dispute() *datadir.Dispute { return s.dispute.Load() }

// SetDispute changes that durably.
func (s *State) SetDispute(dispute *datadir.Dispute) error {
	s.dispute.Store(dispute)
	return s.dir.Update(func(i *datadir.Identity) { i.Dispute = dispute })
}

// Integrity names the worst condition that holds. It never waits for the disk.
func (s *State) Integrity(rebuildProgress func() string) Integrity {
	identity := s.dir.Identity()
	s.mu.Lock()
	i := Integrity{
		Condition: Sound, Repairs: identity.Repairs, LastRepair: identity.LastRepair,
		Scrubs: s.scrubs, ScrubAge: int64(time.Since(s.scrubbed).Seconds()),
	}
	damage, obstacle := s.damage, s.obstacle
	s.mu.Unlock()
	switch dispute := s.Dispute(); {
	case s.Stalled():
		i.Condition, i.Detail = Stalled, ErrStalled.Error()
	case damage != nil:
		i.Condition, i.Detail = Damaged, strings.TrimSuffix(damage.Error()+"; "+obstacle, "; ")
	case dispute != nil:
		i.Condition, i.Detail = Disputed, DisputeError(dispute).Error()
	case identity.Rebuilding:
		i.Condition, i.Detail = Rebuilding, rebuildProgress()
	case identity.Unsure != nil:
		i.Condition, i.Detail = Unsure, identity.Unsure.Cause+"; it does not vote until a leader has refilled it, or every voter is present"
	}
	return i
}
