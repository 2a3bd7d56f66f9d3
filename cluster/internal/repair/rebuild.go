package repair

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/internal/defence"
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

// Rebuilder takes a damaged node to its rebuild.
type Rebuilder struct {
	ID      string
	Storage *Storage
	Group   interface {
		// StepDown hands leadership to a sound node, if this one has it.
		StepDown() error
		Applied() uint64
		LeaderCommit() uint64
	}
	Mesh *mesh.Mesh
	Life *lifetime.Lifetime
}

// Run waits for damage, and then until the others can spare the node. One that is running on its
// data stops first, to be opened again on the sidelines, where it sets its files aside.
func (r Rebuilder) Run() {
	c := r.Storage.config
	backed, blocked, advice := time.Now(), time.Now(), ""
	for r.Life.Sleep(repairInterval) {
		damage := c.Health.Damage()
		if damage == nil {
			backed, blocked, advice = time.Now(), time.Now(), ""
			continue
		}
		if err := r.Group.StepDown(); err != nil { // so that others are not rebuilt from this one
			c.Logger.Debug("a damaged leader cannot hand over", "error", err)
		}
		obstacle, stranded := r.obstacle()
		if !stranded {
			backed = time.Now()
		}
		if advice == "" && time.Since(backed) > adviceDelay {
			advice = r.advise()
			c.Logger.Error("this node is damaged, and "+obstacle, "cause", damage, "advice", advice)
		}
		if obstacle != "" {
			blocked = time.Now()
		}
		if stranded && advice != "" {
			obstacle += ". " + advice
		}
		c.Health.SetObstacle(obstacle)
		steady := steadyMajority
		if c.Dir.Identity().Rebuilding {
			steady = relapsePause
		}
		switch {
		case time.Since(blocked) < steady || defence.Without(defence.Repair):
		case !c.Health.Sidelined():
			r.Life.Fail(damage)
		default:
			r.Life.Fail(cmp.Or(r.Storage.setAside(damage, r.neighbours()), ErrRestart))
		}
	}
}

// obstacle says why this node must keep its files for now, and whether that is for want of a majority.
func (r Rebuilder) obstacle() (obstacle string, stranded bool) {
	c := r.Storage.config
	var leader mesh.Report
	healthy := 0
	for _, other := range r.Mesh.ProbeAll(r.Life.Context(), r.Mesh.Neighbours(), mesh.ProbeTimeout) {
		condition := other.Integrity.Condition
		if condition == health.Rebuilding || condition == health.Damaged && other.Name < c.Name {
			obstacle = "it waits for " + other.Name + " to be rebuilt first"
		}
		if other.Voter && other.Ready && other.Integrity.IsSound() && !other.Leaving {
			healthy++
		}
		if other.Leading && other.Term > leader.Term {
			leader = other
		}
	}
	removed := c.Dir.Identity().Admitted && !slices.Contains(leader.Members, raft.ServerID(r.ID)) // discovery will stop us
	if !leader.Leading || removed || healthy < roster.Quorum(cmp.Or(leader.Voters, len(leader.Members))) {
		return "no healthy majority of other nodes is there to rebuild it from", obstacle == "" || !leader.Leading
	}
	return obstacle, false
}

// advise says what an operator can do for a node that has no majority behind it.
func (r Rebuilder) advise() string {
	c := r.Storage.config
	if !c.Health.Sidelined() {
		return "It serves all that it can read, and gives no backup. Start the other nodes. If there are none, consume its queues " +
			"now; then stop it and run `sluice cluster recover --data " + c.Dir.String() + "`, which says what can be saved and asks first."
	}
	what, _ := rescue.Describe(c.Dir, c.Examiner)
	return what + ". Start the other nodes, and it repairs itself. Only if a majority is lost for good, stop the survivors and " +
		"run `sluice cluster recover` on the one that holds most, or restore a backup."
}

func (r Rebuilder) neighbours() (nodes []gossip.Node) {
	for _, neighbour := range r.Mesh.Neighbours() {
		seen, _ := r.Mesh.Pool.Node(string(neighbour.ID))
		nodes = append(nodes, seen)
	}
	return nodes
}

// LogProgress follows a rebuild that is under way.
func (r Rebuilder) LogProgress() {
	c := r.Storage.config
	for ok := true; ok && c.Dir.Identity().Rebuilding; ok = r.Life.Sleep(progressInterval) {
		c.Logger.Info("rebuilding this node", "progress", r.Progress())
	}
}

// Progress says how far a rebuild has come.
func (r Rebuilder) Progress() string {
	commit := r.Group.LeaderCommit()
	if commit == 0 {
		return "it waits for the leader to admit it"
	}
	if received, expected := r.Storage.Snapshots.Receiving(); received < expected {
		return fmt.Sprintf("it has copied %s of %s of the state", humanize.IBytes(uint64(received)), humanize.IBytes(uint64(expected)))
	}
	return fmt.Sprintf("it has applied %d of %d entries", r.Group.Applied(), commit)
}
