package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
)

const (
	// farewellTimeout bounds each of the two steps that Close takes before it stops.
	farewellTimeout = 1500 * time.Millisecond
	// teardownTimeout bounds the wait for a state machine that hangs.
	teardownTimeout = 30 * time.Second
)

// ErrClosed means that the node was stopped on purpose.
var ErrClosed = errors.New("this node is shutting down")

// Done is closed when the node stops, by Close, by Kill or because it cannot go on. Even
// then, Close must be called before the state machine is closed.
func (n *Host) Done() <-chan struct{} { return n.ctx.Done() }

// Err says why the node could not go on. It is nil while it runs and after a plain Close. If it
// matches datadir.ErrDamaged or ErrRestart, opening the node again carries the repair on.
func (n *Host) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

func (n *Host) stopped() error {
	if err := n.Err(); err != nil {
		return err
	}
	return ErrClosed
}

// fail stops the node. It may be called from anywhere, and only the first cause is kept.
func (n *Host) fail(cause error) {
	if errors.Is(cause, datadir.ErrDamaged) {
		n.KeepIdentity()
	}
	n.cancel(cause)
}

// KeepIdentity comes before a restart for damage. If that took the identity's files too, only
// memory still knows where the cluster is.
func (n *Host) KeepIdentity() {
	if err := n.dir.Keep(); err != nil {
		n.log.Warn("cannot save this node's identity", "error", err)
	}
}

// failNow returns only once nothing more can leave the node.
func (n *Host) failNow(cause error) {
	n.fail(cause)
	n.disconnect()
}

// Close logs the end of the node's incarnation and hands over leadership, if it quickly
// can, and stops. When it returns nil the state machine will not be called again.
func (n *Host) Close() error {
	if n.started.Load() && n.ctx.Err() == nil && !n.leaving.Swap(true) {
		n.endIncarnation()
		n.stepDown()
	}
	n.cancel(ErrClosed)
	return n.teardown()
}

// Kill stops the node at once. To the others it looks as if its process died.
func (n *Host) Kill() {
	n.cancel(ErrClosed)
	_ = n.teardown() // a dead process reports nothing
}

func (n *Host) endIncarnation() {
	reign := n.reign.Load()
	if reign.leader == "" || reign.brokenAt.Load() != nil || reign.leader == n.id && !n.hasQuorum() {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, farewellTimeout)
	defer cancel()
	n.outbox.finish()
	n.replica.progress.await(ctx, func() bool { return n.replica.incarnation.Load() == 0 })
}

// hasQuorum is false on a leader that has seen too many voters go to commit anything.
func (n *Host) hasQuorum() bool {
	voters, present := votersOf(n.members()), 0
	for _, voter := range voters {
		if !n.transport.Progress(voter.ID).Gone {
			present++
		}
	}
	return present >= quorum(len(voters))
}

func (n *Host) stepDown() {
	voters := votersOf(n.members())
	if n.leading() == nil || len(voters) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(n.ctx, farewellTimeout)
	defer cancel()
	if err := n.handOver(ctx, voters); err != nil {
		n.log.Info("stopping without a handover", "reason", err)
		return
	}
	// The heir may need our vote.
	n.changed.await(ctx, func() bool {
		leader := n.reign.Load().leader
		return leader != "" && leader != n.id
	})
}

// disconnect takes the node off the network, so that the others replace it at once even
// if the rest of it cannot stop.
func (n *Host) disconnect() {
	if n.transport != nil {
		_ = n.transport.Close() // it has nothing to report
	}
	if n.link != nil {
		_ = n.link.Close() // nor has a listener
	}
	if n.pool != nil {
		_ = n.pool.Close()
	}
}

func (n *Host) tearDown() error {
	n.disconnect()
	quiet := make(chan struct{})
	go func() {
		defer close(quiet)
		if n.raft != nil {
			_ = n.raft.Shutdown().Error() // always nil
		}
		n.tasks.Wait()
	}()
	select {
	case <-quiet:
	case <-time.After(teardownTimeout):
		return errors.New("the node's disk or state machine hangs, so its files were left open")
	}
	var err error
	if n.entries != nil && n.sidelined == nil {
		err = n.entries.Close()
	}
	return errors.Join(err, n.dir.Close())
}
