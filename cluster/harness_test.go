package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"testing"
	"time"
)

var debugLog = flag.Bool("debug-log", false, "show the nodes' logs, with Raft's")

// patience is generous, as the machine may be busy. No test waits it out when all is well.
const patience = time.Minute

var (
	// secretStem and a test's name make its secret. Nodes go on calling a dead one's ports, which a
	// node of another test may be given.
	secretStem = rand.Text()
	// tight makes a few hundred kilobytes enough to snapshot and trim.
	tight = retention{snapshotBytes: 128 << 10, trailingBytes: 64 << 10, holdBytes: 1 << 30, idle: 300 * time.Millisecond}
)

// rig is a cluster on real sockets and disks.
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

func onBothStores(t *testing.T, test func(t *testing.T, base Config)) {
	t.Parallel()
	for _, store := range []string{"wal", "bolt"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			test(t, Config{LogStore: store})
		})
	}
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
	config.Name, config.Dir, config.Secret, config.Examiner = name, r.t.TempDir(), []byte(secretStem+r.t.Name()), tallyFiles{}
	if *debugLog {
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug})).With("self", name)
	}
	return config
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
	machine, err := openTally(config.Dir)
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
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		for _, n := range r.nodes {
			if err := n.Err(); err != nil {
				r.t.Fatalf("%s failed: %v", n.given.Name, err)
			}
		}
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("after %s: %v", patience, err)
		}
	}
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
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
		i := slices.IndexFunc(r.nodes, func(n *testNode) bool { return n.leading() != nil })
		if i < 0 {
			return ErrNoLeader
		}
		leader = r.nodes[i]
		dissent := slices.ContainsFunc(r.nodes, func(n *testNode) bool { return n.reign.Load().leader != leader.id })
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
		if err := r.nodes[0].CatchUp(r.t.Context()); err != nil {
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
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	if _, _, err := n.confirm(ctx, count, make([]byte, size)); err != nil {
		r.t.Fatalf("writing through %s: %v", n.given.Name, cmp.Or(n.Err(), err))
	}
}

// confirm returns the incarnation and number of the last command, once that has applied.
func (n *testNode) confirm(ctx context.Context, count int, padding []byte) (self Incarnation, last uint64, err error) {
	command := append(make([]byte, 8), padding...)
	n.progress.await(ctx, func() bool {
		n.with(func() {
			for self = n.self; self != 0 && count > 0; count-- {
				n.proposed++
				order.PutUint64(command, n.proposed)
				n.Propose(command)
			}
			last = n.proposed
		})
		return self != 0
	})
	var applied bool
	n.progress.await(ctx, func() (over bool) {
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
	confirmed map[Incarnation]uint64
}

func (r *rig) load(nodes ...*testNode) *load {
	l := &load{rig: r, confirmed: map[Incarnation]uint64{}}
	l.ctx, l.stop = context.WithCancel(r.t.Context())
	l.through(nodes...)
	return l
}

func (l *load) through(nodes ...*testNode) {
	for _, n := range slices.Concat(nodes, nodes, nodes) { // several batches on their way at once
		l.writers.Go(func() {
			for pause(l.ctx, 10*time.Millisecond) {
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

func (n *testNode) local() (self Incarnation, losses, restores int) {
	n.with(func() { self, losses, restores = n.self, n.losses, n.restores })
	return self, losses, restores
}
