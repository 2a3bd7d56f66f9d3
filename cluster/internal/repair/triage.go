package repair

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/defence"
)

// Config describes a node's files.
type Config struct {
	Name     string
	Dir      *datadir.Dir
	Examiner rescue.Examiner
	// Log lacks only what the directory says: its place, and whether it is sealed.
	Log raftlog.Config
	// KeptSecret is the cluster's secret, if that is kept in the directory.
	KeptSecret []byte
	// HasSeeds says that the node was told of others to join.
	HasSeeds bool
	// Damage is why the last run stopped, if that was damage.
	Damage string

	Health    *health.State
	WallClock func() time.Time
	Logger    *slog.Logger
}

// Storage is a node's log and snapshots. On a sidelined node both are empty, and must not be written.
type Storage struct {
	// Log is nil until Open, unless the node is sidelined.
	Log       *raftlog.Store
	Snapshots *snapshot.Store
	// Findings is what the log held before it was opened.
	Findings raftlog.Findings

	config Config
	// stateFlaw is what opening the state will drop, for Open to record.
	stateFlaw error
}

// Triage decides, without writing, whether the node may run on its data, and sidelines it if not.
func Triage(config Config) (*Storage, error) {
	s := &Storage{config: config}
	damage, dir := s.examine(), config.Dir
	switch {
	case !errors.Is(damage, datadir.ErrDamaged):
		return s, damage
	case dir.Identity().Cluster == "" && dir.Lost() == nil && config.Damage == "": // so it has acknowledged nothing
		if err := s.setAside(damage, nil); err != nil {
			return nil, err
		}
		return s, s.examine()
	case s.Lone():
		// Not wrapped: opening the node again would mend nothing.
		return nil, fmt.Errorf("node %s is damaged: %s. It has no other node to be rebuilt from, and has left its files as they are. %s",
			config.Name, damage.Error(), rescue.Advise(dir, config.Examiner))
	}
	config.Health.Sideline(damage)
	s.Log, s.Snapshots = new(raftlog.Store), snapshot.Empty()
	return s, nil
}

// Lone reports whether no other node has this one's data.
func (s *Storage) Lone() bool {
	c, identity := s.config, s.config.Dir.Identity()
	if c.Dir.Lost() != nil && rescue.CountMembers(c.Dir, c.Examiner) > 1 { // they remember its address, and will call
		return false
	}
	return len(identity.Peers) == 0 && (identity.Admitted || identity.Revived || !c.HasSeeds)
}

// examine reads what a start depends on. The bulk of the state is left to the scrub.
func (s *Storage) examine() (err error) {
	c, dir, identity := s.config, s.config.Dir, s.config.Dir.Identity()
	for _, known := range []string{identity.Diverged, c.Damage} {
		if known != "" {
			return datadir.Damaged("%s", known)
		}
	}
	if err := dir.Lost(); err != nil {
		return err
	}
	s.Snapshots, err = snapshot.Open(snapshot.Config{
		Files: dir.Files(), Dir: dir.Path(datadir.Snapshots), Examiner: c.Examiner, Damaged: c.Health.FoundAtRest,
		Refused: func(err error) { c.Logger.Warn("a snapshot from the leader was not kept", "error", datadir.Blame(err)) },
	})
	if err != nil || defence.Without(defence.Examination) {
		return err
	}
	newest := s.Snapshots.Newest()
	if s.Findings, err = raftlog.Examine(s.logConfig(), newest.Index); err != nil {
		return err
	}
	state, err := c.Examiner.Holds(dir.Path(datadir.State))
	switch log, unsure := s.Findings, s.Findings.Unsure; {
	case err != nil:
		return datadir.Blame(err)
	case log.First > newest.Index+1:
		return datadir.Damaged("the log starts at entry %d, and the snapshots in %s reach only to %d", log.First, dir.Path(datadir.Snapshots), newest.Index)
	case log.Last == 0 && newest.ID == "" && (identity.Admitted || identity.Revived):
		return datadir.Damaged("%s holds neither a log nor a snapshot", dir)
	case state > max(log.Last, newest.Holds) || unsure != nil && newest.Holds > max(log.Last, newest.Index):
		return datadir.Damaged("the log in %s ends at entry %d, before what this node has applied", dir.Path(datadir.Log), log.Last)
	case unsure != nil && unsure.Deep && s.Lone():
		return datadir.Damaged("%s", unsure.Cause)
	}
	if state >= newest.Holds { // or else it is restored from the snapshot, which is reported
		s.stateFlaw = c.Examiner.TornWrite(dir.Path(datadir.State))
	}
	return s.Snapshots.Check()
}

func (s *Storage) logConfig() raftlog.Config {
	log, dir := s.config.Log, s.config.Dir
	log.Files, log.Dir, log.Sealed = dir.Files(), dir.Path(datadir.Log), dir.Identity().LogSealed
	return log
}

// setAside leaves the directory that of a new node, which knows where its cluster is. If its
// identity was lost it learns that from its neighbours: with no seeds either, it would found a cluster.
func (s *Storage) setAside(damage error, neighbours []gossip.Node) error {
	c, old := s.config, s.config.Dir.Identity()
	renewed := datadir.Identity{
		ID: datadir.NewID(), Cluster: old.Cluster, LogStore: c.Log.Kind, Peers: old.Peers, Secret: old.Secret,
		Repairs: old.Repairs, Rebuilding: true, AsideIsSpare: old.Diverged == "",
	}
	for _, seen := range neighbours {
		if len(old.Peers) == 0 && seen.Cluster != "" {
			renewed.Cluster, renewed.Peers = seen.Cluster, append(renewed.Peers, seen.Gossip.String())
		}
	}
	renewed.Repaired(c.WallClock(), damage.Error())
	c.Logger.Warn("setting this node's files aside, to rebuild it from the others", "to", c.Dir.Path(datadir.SetAside), "cause", damage)
	if err := c.Dir.Files().RemoveAll(c.Dir.Path(datadir.Staged)); err != nil {
		return err
	}
	return c.Dir.Renew(renewed)
}

// DropSetAside deletes the files that were once set aside, to make room.
func (s *Storage) DropSetAside() {
	files, aside := s.config.Dir.Files(), s.config.Dir.Path(datadir.SetAside)
	if files.Exists(aside) {
		s.config.Logger.Warn("deleting the files that were set aside, as the disk is short of space", "path", aside, "error", files.RemoveAll(aside))
	}
}
