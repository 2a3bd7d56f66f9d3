package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/wait"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit"
)

var debugLog = flag.Bool("debug-log", false, "show the nodes' logs, with Raft's")

var (
	// secretStem and a test's name make its secret. Nodes go on calling a dead one's ports, which a
	// node of another test may be given.
	secretStem = rand.Text()
	// tight makes a few hundred kilobytes enough to snapshot and trim.
	tight = group.Retention{SnapshotBytes: 128 << 10, TrailingBytes: 64 << 10, HoldBytes: 1 << 30, Idle: 300 * time.Millisecond}
)

// roomy never snapshots or trims by itself.
var roomy = group.Retention{SnapshotBytes: 1 << 30, TrailingBytes: 1 << 30, HoldBytes: 1 << 30, Idle: time.Hour}

// order is that of the numbers in a tally's commands.
var order = binary.BigEndian

// rig is a cluster on the network and the files of its base.
type rig struct {
	t     testing.TB
	base  Config
	nodes []*testNode // the running ones
}

type testNode struct {
	*Host
	*tally
	given Config
}

// inMemory runs a test in fake time, and gives it a network and files that are in memory.
func inMemory(t *testing.T, test func(t *testing.T, base Config)) {
	testkit.FakeTime(t, func(t *testing.T) { test(t, memory(t)) })
}

func memory(t *testing.T) Config {
	t.Cleanup(func() { time.Sleep(libraryTimeouts) })
	return Config{Network: new(memnet.Fabric).Host(netip.MustParseAddr("127.0.0.1")), Files: slow(vfs.NewMem())}
}

// slow makes each use of the files take fake time. Otherwise every command would apply in the
// instant that it was proposed, and no fault would ever meet one on its way.
func slow(files vfs.FS) vfs.FS {
	return errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync {
			time.Sleep(3 * time.Millisecond)
		}
		time.Sleep(10 * time.Microsecond)
		return nil
	}))
}

// libraryTimeouts outlasts what memberlist and Raft still wait for after they are shut down.
const libraryTimeouts = time.Minute

// onBothStores keeps raft-wal in memory. Bolt needs a real disk, which takes no fake time.
func onBothStores(t *testing.T, test func(t *testing.T, base Config)) {
	t.Parallel()
	t.Run("wal in memory", func(t *testing.T) {
		inMemory(t, func(t *testing.T, base Config) {
			base.LogStore = raftlog.WAL
			test(t, base)
		})
	})
	onDisk(t, raftlog.Bolt, test)
}

// onEveryStore is for a test of the files themselves, which differ between memory and a real disk.
func onEveryStore(t *testing.T, test func(t *testing.T, base Config)) {
	onBothStores(t, test)
	onDisk(t, raftlog.WAL, test)
}

func onDisk(t *testing.T, store string, test func(t *testing.T, base Config)) {
	t.Run(store+" on disk", func(t *testing.T) {
		inMemory(t, func(t *testing.T, base Config) {
			base.LogStore, base.Files = store, nil
			test(t, base)
		})
	})
}

// newRig starts size nodes, n1 upwards, and waits until they are ready.
func newRig(t testing.TB, size int, base Config) *rig {
	t.Helper()
	r := &rig{t: t, base: base}
	for i := range size {
		r.add(fmt.Sprint(base.Name, "n", i+1), func(c *Config) { c.Expect = size })
	}
	r.awaitReady()
	return r
}

func (r *rig) configFor(name string) Config {
	config := r.base
	config.Name, config.Dir, config.Secret, config.Examiner = name, "/in-memory/"+rand.Text(), []byte(secretStem+r.t.Name()), tallyFiles{r.files()}
	if config.Files == nil {
		config.Dir = r.t.TempDir()
	}
	if *debugLog {
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("self", name)
	}
	return config
}

func (r *rig) files() disk.FS { return disk.On(r.base.Files) }

// eachFile visits every file under dir, but for those that are deleted meanwhile.
func (r *rig) eachFile(dir string, visit func(path string, info fs.FileInfo)) {
	names, _ := r.files().List(dir)
	for _, name := range names {
		path := filepath.Join(dir, name)
		if info, err := r.files().Stat(path); err == nil && info.IsDir() {
			r.eachFile(path, visit)
		} else if err == nil {
			visit(path, info)
		}
	}
}

// add starts a node on an empty directory.
func (r *rig) add(name string, changes ...func(*Config)) *testNode {
	r.t.Helper()
	config := r.configFor(name)
	for _, change := range changes {
		change(&config)
	}
	return r.start(config)
}

// start runs a node on fresh ports, so every restart is also a change of address.
func (r *rig) start(config Config) *testNode {
	r.t.Helper()
	n, err := r.try(config)
	if err != nil {
		r.t.Fatal(err)
	}
	r.nodes = append(r.nodes, n)
	return n
}

func (r *rig) try(config Config) (*testNode, error) {
	given := config
	for _, other := range r.nodes {
		config.Join = append(config.Join, other.GossipAddr())
	}
	node, err := Open(config)
	if err != nil {
		return nil, err
	}
	r.t.Cleanup(node.Kill)
	machine, err := openTally(disk.On(config.Files), config.Dir)
	if err != nil {
		return nil, err
	}
	return &testNode{node, machine, given}, node.Start(machine)
}

func (r *rig) forget(n *testNode) {
	r.nodes = slices.DeleteFunc(slices.Clone(r.nodes), func(other *testNode) bool { return other == n })
}

// kill returns what is needed to start the node again.
func (r *rig) kill(n *testNode) Config {
	r.t.Helper()
	if err := n.Err(); err != nil {
		r.t.Fatalf("%s had failed: %v", n.given.Name, err)
	}
	n.Kill()
	r.forget(n)
	return n.given
}

func (r *rig) killAll() (configs []Config) {
	for _, n := range r.nodes {
		configs = append(configs, r.kill(n))
	}
	return configs
}

// await fails the test if the condition keeps returning an error, or a running node fails.
func (r *rig) await(condition func() error) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		for _, n := range r.nodes {
			if err := n.Err(); err != nil {
				r.t.Fatalf("%s failed: %v", n.given.Name, err)
			}
		}
		return condition()
	})
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (r *rig) awaitReady() {
	r.t.Helper()
	r.await(func() error {
		for _, n := range r.nodes {
			if err := n.Ready(); err != nil {
				return fmt.Errorf("%s: %w", n.given.Name, err)
			}
		}
		return nil
	})
}

// awaitFailure returns why a node stopped by itself.
func (r *rig) awaitFailure(n *testNode) error {
	r.t.Helper()
	r.forget(n)
	r.await(func() error { return unless(n.Err() != nil, "%s is still running", n.given.Name) })
	n.Kill()
	return n.Err()
}

// rebuild starts a damaged node, and again once it has set its files aside, as the program would.
func (r *rig) rebuild(config Config) *testNode {
	r.t.Helper()
	if err := r.awaitFailure(r.start(config)); !errors.Is(err, ErrRestart) {
		r.t.Fatalf("%s stopped with %v", config.Name, err)
	}
	config.Damage = ""
	return r.start(config)
}

// leader waits for a leader that every running node knows.
func (r *rig) leader() (leader *testNode) {
	r.t.Helper()
	r.await(func() error {
		i := slices.IndexFunc(r.nodes, func(n *testNode) bool { return n.group.Report().Leading })
		if i < 0 {
			return group.ErrNoLeader
		}
		leader = r.nodes[i]
		dissent := slices.ContainsFunc(r.nodes, func(n *testNode) bool { return n.group.LeaderID() != leader.id })
		return unless(!dissent, "not every node follows %s", leader.given.Name)
	})
	return leader
}

func (r *rig) followers() []*testNode {
	leader := r.leader()
	return slices.DeleteFunc(slices.Clone(r.nodes), func(n *testNode) bool { return n == leader })
}

// awaitRoles waits for the given numbers of healthy voters and non-voters, and no others.
func (r *rig) awaitRoles(voters, nonVoters int) {
	r.t.Helper()
	r.await(func() error {
		status, count := r.nodes[0].Status(r.t.Context()), map[string]int{}
		for _, member := range status.Nodes {
			if member.Healthy {
				count[member.Role]++
			}
		}
		return unless(count[RoleLeader] == 1 && count[RoleFollower] == voters-1 && count[RoleNonVoter] == nonVoters &&
			len(status.Nodes) == voters+nonVoters, "want %d voters and %d non-voters: %+v", voters, nonVoters, status)
	})
}

// agree waits until every replica is at the same entry, checks that they match, and
// returns their state.
func (r *rig) agree() (state tallyState) {
	r.t.Helper()
	r.await(func() error {
		if err := r.nodes[0].group.CatchUp(r.t.Context()); err != nil {
			return err
		}
		state = r.nodes[0].look()
		for _, n := range r.nodes[1:] {
			other := n.look()
			if other.Position.Index != state.Position.Index {
				return fmt.Errorf("replicas are at entries %d and %d", state.Position.Index, other.Position.Index)
			}
			if other.Sum != state.Sum || other.Total != state.Total || !slices.Equal(other.Position.Ledger, state.Position.Ledger) {
				r.t.Fatalf("replicas differ:\n%+v\n%+v", state, other)
			}
		}
		return nil
	})
	return state
}

// write proposes commands through a node and waits until it has applied them.
func (r *rig) write(n *testNode, count, size int) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), testkit.Patience)
	defer cancel()
	if _, _, err := n.confirm(ctx, count, make([]byte, size)); err != nil {
		r.t.Fatalf("writing through %s: %v", n.given.Name, cmp.Or(n.Err(), err))
	}
}

// confirm returns the incarnation and number of the last command, once that has applied.
func (n *testNode) confirm(ctx context.Context, count int, padding []byte) (self group.Incarnation, last uint64, err error) {
	command := append(make([]byte, 8), padding...)
	n.progress.Await(ctx, func() bool {
		n.with(func() {
			for self = n.self; self != 0 && count > 0; count-- {
				n.proposed++
				order.PutUint64(command, n.proposed)
				n.group.Propose(command)
			}
			last = n.proposed
		})
		return self != 0
	})
	var applied bool
	n.progress.Await(ctx, func() (over bool) {
		n.with(func() {
			applied = self != 0 && n.state.Counts[self] >= last
			over = applied || n.self != self
		})
		return over
	})
	return self, last, unless(applied, "incarnation %d did not see command %d apply (%v)", self, last, ctx.Err())
}

// load writes through nodes in the background and remembers what was confirmed.
type load struct {
	rig     *rig
	ctx     context.Context
	stop    context.CancelFunc
	writers sync.WaitGroup

	mu        sync.Mutex
	confirmed map[group.Incarnation]uint64
}

func (r *rig) load(nodes ...*testNode) *load {
	l := &load{rig: r, confirmed: map[group.Incarnation]uint64{}}
	l.ctx, l.stop = context.WithCancel(r.t.Context())
	l.through(nodes...)
	return l
}

func (l *load) through(nodes ...*testNode) {
	pace := 10 * time.Millisecond
	if base := l.rig.base; base.Network != nil && base.Files == nil { // fake time does not hold writers back for a real disk
		pace *= 10
	}
	for _, n := range slices.Concat(nodes, nodes, nodes) { // several batches on their way at once
		l.writers.Go(func() {
			for wait.Sleep(l.ctx, pace) {
				if self, last, err := n.confirm(l.ctx, 10, make([]byte, 200)); err == nil {
					l.mu.Lock()
					l.confirmed[self] = max(l.confirmed[self], last)
					l.mu.Unlock()
				}
			}
		})
	}
}

// finish checks that the replicas agree and hold everything that was confirmed.
func (l *load) finish() {
	l.rig.t.Helper()
	l.rig.await(func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		return unless(len(l.confirmed) > 0, "nothing was confirmed")
	})
	l.stop()
	l.writers.Wait()
	state := l.rig.agree()
	for incarnation, last := range l.confirmed {
		if state.Counts[incarnation] < last {
			l.rig.t.Errorf("incarnation %d had %d commands confirmed, and %d remain", incarnation, last, state.Counts[incarnation])
		}
	}
}

func (n *testNode) local() (self group.Incarnation, losses, restores int) {
	n.with(func() { self, losses, restores = n.self, n.losses, n.restores })
	return self, losses, restores
}
