package repair

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// Open makes good what Triage let pass, and opens the log.
func (s *Storage) Open() (err error) {
	c, dir := s.config, s.config.Dir
	flaw := errors.Join(dir.Verify(), s.stateFlaw)
	// That the node is unsure is saved first, as opening the log removes the sign of it.
	err = dir.Update(func(i *datadir.Identity) {
		i.LogStore, i.Boots, i.Secret, i.Unsure = c.Log.Kind, i.Boots+1, c.KeptSecret, worse(i.Unsure, s.Findings.Unsure)
	})
	if err == nil && flaw != nil {
		err = c.Health.Repaired(flaw)
	}
	if err == nil {
		err = errors.Join(s.mendSecret(), datadir.Blame(s.Snapshots.Tidy()))
	}
	if err == nil {
		s.Log, err = raftlog.Open(s.logConfig())
	}
	if err == nil && !dir.Identity().LogSealed {
		err = dir.Update(func(i *datadir.Identity) { i.LogSealed = true })
	}
	if err == nil {
		err = s.dropStaleLog()
	}
	return err
}

// Close closes the log, if it was opened.
func (s *Storage) Close() error {
	if s.Log == nil || s.config.Health.Sidelined() {
		return nil
	}
	return s.Log.Close()
}

// mendSecret writes the directory's secret again if its file says something else.
func (s *Storage) mendSecret() error {
	c := s.config
	if c.KeptSecret == nil || c.Dir.HoldsSecret(c.KeptSecret) {
		return nil
	}
	if err := c.Dir.WriteSecret(c.KeptSecret); err != nil {
		return err
	}
	return c.Health.Repaired(fmt.Errorf("%s did not hold the cluster's secret (to use another, give the node a secret file)", c.Dir.Path(datadir.Secret)))
}

// dropStaleLog finishes an install that a crash interrupted: the snapshot is in place, and
// the log from before it is still there and cannot be appended to.
func (s *Storage) dropStaleLog() error {
	newest := s.Snapshots.Newest()
	first, _ := s.Log.FirstIndex()
	last, _ := s.Log.Last()
	if last == 0 || first > newest.Index {
		return nil
	}
	var entry raft.Log
	if err := s.Log.GetLog(newest.Index, &entry); err == nil && entry.Term == newest.Term {
		return nil
	}
	return s.Log.DeleteRange(first, last)
}

// RestoreState has restore replace a state that has applied less than the snapshot holds, as it has
// after a crash during an install or a restore from backup.
func (s *Storage) RestoreState(applied uint64, restore func(dir string) error) error {
	if applied >= s.Snapshots.Newest().Holds {
		return nil
	}
	if err := s.Snapshots.Verify(); err != nil {
		return err
	}
	stored, err := s.Snapshots.Read()
	if err != nil {
		return err
	}
	defer stored.Close()
	if err := restore(stored.Dir); err != nil {
		return fmt.Errorf("restoring the snapshot: %w", err)
	}
	dir := s.config.Dir
	if identity := dir.Identity(); identity.Revived || !identity.Admitted {
		return nil
	}
	return s.config.Health.Repaired(fmt.Errorf("the state in %s was at entry %d, behind its snapshot at %d", dir.Path(datadir.State), applied, stored.Meta.Holds))
}
