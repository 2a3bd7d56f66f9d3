package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
)

const (
	repairInterval = 200 * time.Millisecond
	// steadyMajority is how long a majority must have been healthy. It outlasts the restart of a
	// node that has just begun its own rebuild.
	steadyMajority = time.Second
	// relapsePause slows a node whose disk fails again before it is whole.
	relapsePause = 10 * time.Second
	// adviceDelay is how long a node waits for a majority before it says what else can be done.
	adviceDelay      = 5 * time.Second
	progressInterval = 5 * time.Second
)

// ErrRestart is why a node stops when it has set its files aside.
var ErrRestart = errors.New("the node has set its damaged files aside; start it again, and it is rebuilt from the others")

// ReportDamage says that the machine has met damage that it can serve around. The node keeps its
// vote and its clients until the others can spare it, and is then rebuilt.
func (n *Host) ReportDamage(cause error) { n.noteDamage(datadir.Damaged("%w", cause), false) }

func (n *Host) foundCold(damage error) { n.noteDamage(damage, true) }

func (n *Host) noteDamage(damage error, cold bool) {
	h := &n.health
	h.mu.Lock()
	defer h.mu.Unlock()
	if n.ctx.Err() == nil && (h.damage == nil || h.cold && !cold) {
		n.log.Error("this node is damaged; it is rebuilt as soon as a healthy majority can spare it", "cause", damage)
		h.damage, h.cold = damage, cold
	}
}

func (h *health) damaged() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.damage
}

// tendDamage takes a damaged node to its rebuild. One that is running stops first, to be opened
// again on the sidelines, where it sets its files aside.
func (n *Host) tendDamage() {
	backed, blocked, advice := time.Now(), time.Now(), ""
	for pause(n.ctx, repairInterval) {
		damage := n.health.damaged()
		if damage == nil {
			backed, blocked, advice = time.Now(), time.Now(), ""
			continue
		}
		n.abdicate()
		obstacle, stranded := n.obstacleToRebuild()
		if !stranded {
			backed = time.Now()
		}
		if advice == "" && time.Since(backed) > adviceDelay {
			advice = n.adviseStranded()
			n.log.Error("this node is damaged, and "+obstacle, "cause", damage, "advice", advice)
		}
		if obstacle != "" {
			blocked = time.Now()
		}
		if stranded && advice != "" {
			obstacle += ". " + advice
		}
		n.health.mu.Lock()
		n.health.obstacle = obstacle
		n.health.mu.Unlock()
		steady := steadyMajority
		if n.dir.Identity().Rebuilding {
			steady = relapsePause
		}
		switch {
		case time.Since(blocked) < steady || faults.Without(faults.Repair):
		case n.sidelined == nil:
			n.fail(damage)
		default:
			n.fail(cmp.Or(n.setAside(damage), ErrRestart))
		}
	}
}

// abdicate hands leadership to a sound node, so that others are not rebuilt from this one.
func (n *Host) abdicate() {
	if voters := votersOf(n.members()); n.leading() != nil && len(voters) > 1 {
		n.changing.Lock()
		defer n.changing.Unlock()
		if err := n.handOver(n.ctx, voters); err != nil {
			n.log.Debug("a damaged leader cannot hand over", "error", err)
		}
	}
}

// obstacleToRebuild says why this node must keep its files for now, and whether that is for want
// of a majority.
func (n *Host) obstacleToRebuild() (obstacle string, stranded bool) {
	var leader report
	healthy := 0
	for _, other := range n.probeAll(n.ctx, n.neighbours(), probeTimeout) {
		condition := other.Integrity.Condition
		if condition == Rebuilding || condition == Damaged && other.Name < n.config.Name {
			obstacle = "it waits for " + other.Name + " to be rebuilt first"
		}
		if other.Voter && other.Ready && other.sound() && !other.Leaving {
			healthy++
		}
		if other.Leading && other.Term > leader.Term {
			leader = other
		}
	}
	removed := n.dir.Identity().Admitted && !slices.Contains(leader.Members, raft.ServerID(n.id)) // checkStanding will stop us
	if !leader.Leading || removed || healthy < quorum(cmp.Or(leader.Voters, len(leader.Members))) {
		return "no healthy majority of other nodes is there to rebuild it from", obstacle == "" || !leader.Leading
	}
	return obstacle, false
}

func (n *Host) adviseStranded() string {
	if n.sidelined == nil {
		return "It serves all that it can read, and gives no backup. Start the other nodes. If there are none, consume its queues " +
			"now; then stop it and run `sluice cluster recover --data " + n.config.Dir + "`, which says what can be saved and asks first."
	}
	what, _ := describeSalvage(n.dir, n.config.Examiner)
	return what + ". Start the other nodes, and it repairs itself. Only if a majority is lost for good, stop the survivors and " +
		"run `sluice cluster recover` on the one that holds most, or restore a backup."
}

// setAside leaves the directory that of a new node, which knows where its cluster is.
func (n *Host) setAside(damage error) error {
	old := n.dir.Identity()
	renewed := datadir.Identity{
		ID: datadir.NewID(), Cluster: old.Cluster, LogStore: n.config.LogStore, Peers: old.Peers, Secret: old.Secret,
		Repairs: old.Repairs, Rebuilding: true,
	}
	if n.started.Load() && len(old.Peers) == 0 { // its identity was lost; with no seeds either, it would found a cluster
		for _, neighbour := range n.neighbours() {
			if seen, _ := n.pool.Node(string(neighbour.ID)); seen.Cluster != "" {
				renewed.Cluster, renewed.Peers = seen.Cluster, append(renewed.Peers, seen.Gossip.String())
			}
		}
	}
	renewed.Repaired(damage.Error())
	n.log.Warn("setting this node's files aside, to rebuild it from the others", "to", n.dir.Path(datadir.SetAside), "cause", damage)
	if err := os.RemoveAll(n.dir.Path(datadir.Staged)); err != nil {
		return err
	}
	return n.dir.Renew(renewed)
}

// followRebuild logs the progress of a rebuild.
func (n *Host) followRebuild() {
	for ok := true; ok && n.dir.Identity().Rebuilding; ok = pause(n.ctx, progressInterval) {
		n.log.Info("rebuilding this node", "progress", n.rebuildProgress())
	}
}

func (n *Host) rebuildProgress() string {
	if !n.started.Load() || n.transport.Heard().Commit == 0 {
		return "it waits for the leader to admit it"
	}
	if received, expected := n.snapshots.Receiving(); received < expected {
		return fmt.Sprintf("it has copied %s of %s of the state", humanize.IBytes(uint64(received)), humanize.IBytes(uint64(expected)))
	}
	return fmt.Sprintf("it has applied %d of %d entries", n.replica.applied.Load(), n.transport.Heard().Commit)
}

// becomeWhole follows an entry that this run asked for, and so every entry that was confirmed before.
func (n *Host) becomeWhole() error {
	was := n.dir.Identity()
	if was.Admitted && was.Doubt == nil {
		return nil
	}
	err := n.dir.Update(func(i *datadir.Identity) {
		if i.Doubt != nil {
			i.Repaired(i.Doubt.Cause)
		}
		i.Admitted, i.Rebuilding, i.Doubt = true, false, nil
	})
	if err != nil {
		return err
	}
	n.franchise.restore()
	n.rediscover.ring()
	if was.Rebuilding || was.Doubt != nil {
		n.log.Info("this node is repaired, and sound again")
	}
	return nil
}

// NoteFreeSpace tells the node how much room its disk has. If that is short and the node is sound,
// the files that it once set aside are deleted.
func (n *Host) NoteFreeSpace(free int64, short bool) {
	n.disks.free.Store(free)
	if !short || !n.started.Load() || n.Ready() != nil || n.Integrity().Condition != Sound {
		return
	}
	aside := n.dir.Path(datadir.SetAside)
	if _, err := os.Stat(aside); err == nil {
		n.log.Warn("deleting the files that were set aside, as the disk is short of space", "path", aside, "error", os.RemoveAll(aside))
	}
}
