package cluster

import (
	"errors"
	"fmt"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// triage decides, without writing, whether the node may run on its data.
func (n *Host) triage() error {
	damage, identity := n.examine(), n.dir.Identity()
	switch {
	case !errors.Is(damage, datadir.ErrDamaged):
		return damage
	case identity.Cluster == "" && n.dir.Lost() == nil && n.config.Damage == "": // so it has acknowledged nothing
		if err := n.setAside(damage); err != nil {
			return err
		}
		return n.examine()
	case n.Lone():
		// Not wrapped: opening the node again would mend nothing.
		return fmt.Errorf("node %s is damaged: %s. It has no other node to be rebuilt from, and has left its files as they are. %s",
			n.config.Name, damage.Error(), adviseRescue(n.dir, n.config.Examiner))
	}
	n.log.Error("this node is damaged; it takes no part until it is rebuilt from a healthy majority", "cause", damage)
	n.sidelined, n.health.damage = damage, damage
	n.entries, n.snapshots = new(raftlog.Store), snapshot.Empty()
	return nil
}

// Sidelined reports whether the node runs without its data, to wait for a rebuild. Its machine is
// then never called, and nothing in the directory may be opened.
func (n *Host) Sidelined() bool { return n.sidelined != nil }

// Lone reports whether no other node has this one's data.
func (n *Host) Lone() bool {
	identity := n.dir.Identity()
	if n.dir.Lost() != nil && countMembers(n.dir, n.config.Examiner) > 1 { // they remember its address, and will call
		return false
	}
	return len(identity.Peers) == 0 && (identity.Admitted || identity.Revived || len(n.seeds) == 0)
}

// examine reads what a start depends on. The bulk of the state is left to the scrub.
func (n *Host) examine() (err error) {
	identity := n.dir.Identity()
	for _, known := range []string{identity.Diverged, n.config.Damage} {
		if known != "" {
			return datadir.Damaged("%s", known)
		}
	}
	if err := n.dir.Lost(); err != nil {
		return err
	}
	n.snapshots, err = snapshot.Open(snapshot.Config{
		Dir: n.dir.Path(datadir.Snapshots), Examiner: n.config.Examiner, Damaged: n.foundCold,
		Refused: func(err error) { n.log.Warn("a snapshot from the leader was not kept", "error", datadir.Blame(err)) },
	})
	if err != nil || faults.Without(faults.Examination) {
		return err
	}
	newest := n.snapshots.Newest()
	if n.findings, err = raftlog.Examine(n.logConfig(), newest.Index); err != nil {
		return err
	}
	state, err := n.config.Examiner.Holds(n.dir.Path(datadir.State))
	switch log, doubt := n.findings, n.findings.Doubt; {
	case err != nil:
		return datadir.Blame(err)
	case log.First > newest.Index+1:
		return datadir.Damaged("the log starts at entry %d, and no snapshot in %s reaches it", log.First, n.dir.Path(datadir.Snapshots))
	case log.Last == 0 && newest.ID == "" && (identity.Admitted || identity.Revived):
		return datadir.Damaged("%s holds neither a log nor a snapshot", n.config.Dir)
	case state > max(log.Last, newest.Holds) || doubt != nil && newest.Holds > max(log.Last, newest.Index):
		return datadir.Damaged("the log in %s ends at entry %d, before what this node has applied", n.dir.Path(datadir.Log), log.Last)
	case doubt != nil && doubt.Deep && n.Lone():
		return datadir.Damaged("%s", doubt.Cause)
	}
	if state >= newest.Holds { // or else it is restored from the snapshot, which is reported
		n.stateBlemish = n.config.Examiner.Blemish(n.dir.Path(datadir.State))
	}
	return n.snapshots.Check()
}

func (n *Host) logConfig() raftlog.Config {
	return raftlog.Config{
		Dir: n.dir.Path(datadir.Log), Kind: n.config.LogStore, Sealed: n.dir.Identity().LogSealed,
		Node: n.config.Name, Disk: &n.disks.log, Failed: n.failNow, Logger: libraryLogger(n.log),
	}
}

// openData makes good what examine let pass, and opens the log.
func (n *Host) openData(machine StateMachine) (err error) {
	blemish := errors.Join(n.dir.Blemish(), n.stateBlemish)
	// The doubt is saved first, as opening the log removes the sign of it.
	err = n.dir.Update(func(i *datadir.Identity) {
		i.LogStore, i.Boots, i.Secret, i.Doubt = n.config.LogStore, i.Boots+1, nil, mergeDoubts(i.Doubt, n.findings.Doubt)
		if n.config.keepsSecret {
			i.Secret = n.config.Secret
		}
	})
	if err == nil && blemish != nil {
		err = n.mended(blemish)
	}
	if err == nil {
		err = errors.Join(n.mendSecret(), datadir.Blame(n.snapshots.Tidy()))
	}
	if err == nil {
		n.entries, err = raftlog.Open(n.logConfig())
	}
	if err == nil && !n.dir.Identity().LogSealed {
		err = n.dir.Update(func(i *datadir.Identity) { i.LogSealed = true })
	}
	if err == nil {
		err = dropStaleLog(n.entries, n.snapshots.Newest())
	}
	if err == nil {
		err = n.replica.resume(machine)
	}
	if err != nil {
		return err
	}
	identity := n.dir.Identity()
	n.health.disputed.Store(identity.Dispute)
	if identity.Doubt != nil && !faults.Without(faults.Abstention) {
		n.log.Warn("this node is unsure of its log; it does not vote until a leader has refilled it, or every voter is present",
			"cause", identity.Doubt.Cause)
		n.franchise.withhold(n.entries.Ballot().Term)
	}
	return n.skipIDs()
}

// mended counts damage that was made good in place.
func (n *Host) mended(cause error) error {
	n.log.Warn("repaired damage in the data directory", "cause", cause)
	return n.dir.Update(func(i *datadir.Identity) { i.Repaired(cause.Error()) })
}
