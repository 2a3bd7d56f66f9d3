package cluster

import (
	"errors"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/repair"
)

// teardownTimeout bounds the wait for a state machine that hangs.
const teardownTimeout = 30 * time.Second

// Why a node stops.
var (
	// ErrClosed means that it was stopped on purpose.
	ErrClosed  = lifetime.ErrClosed
	ErrRemoved = lifetime.ErrRemoved
	// ErrRestart means that it has set its files aside.
	ErrRestart = repair.ErrRestart
)

// Done is closed when the node stops, by Close, by Kill or because it cannot go on. Even
// then, Close must be called before the state machine is closed.
func (h *Host) Done() <-chan struct{} { return h.life.Context().Done() }

// Err says why the node could not go on. It is nil while it runs and after a plain Close. If it
// matches datadir.ErrDamaged or ErrRestart, opening the node again carries the repair on.
func (h *Host) Err() error { return h.life.Err() }

func (h *Host) failing(cause error) {
	if errors.Is(cause, datadir.ErrDamaged) {
		h.KeepIdentity()
	}
}

// KeepIdentity comes before a restart for damage. If that took the identity's files too, only
// memory still knows where the cluster is.
func (h *Host) KeepIdentity() {
	if err := h.dir.Keep(); err != nil {
		h.config.Logger.Warn("cannot save this node's identity", "error", err)
	}
}

// failNow returns only once nothing more can leave the node.
func (h *Host) failNow(cause error) {
	h.life.Fail(cause)
	h.disconnect()
}

// diverged stops a node whose replica is not the cluster's, until it is rebuilt.
func (h *Host) diverged(cause string) error {
	h.config.Logger.Error("this replica has diverged; it stops serving, and is rebuilt", "cause", cause)
	h.mesh.Link.Suspend()
	damage := errors.Join(datadir.Damaged("%s", cause), h.dir.Update(func(i *datadir.Identity) { i.Diverged = cause }))
	h.failNow(damage)
	return damage
}

// Close logs the end of the node's incarnation and hands over leadership, if it quickly
// can, and stops. When it returns nil the state machine will not be called again.
func (h *Host) Close() error {
	if h.started.Load() && !h.life.Over() && h.life.Leave() {
		h.group.Leave()
	}
	h.life.End(ErrClosed)
	return h.teardown()
}

// Kill stops the node at once. To the others it looks as if its process died.
func (h *Host) Kill() {
	h.life.End(ErrClosed)
	_ = h.teardown() // a dead process reports nothing
}

// disconnect takes the node off the network, so that the others replace it at once even
// if the rest of it cannot stop.
func (h *Host) disconnect() {
	h.group.Disconnect()
	h.mesh.Close()
}

// teardown does its work once. Later callers wait for it, and are given the same outcome.
func (h *Host) teardown() error {
	h.closing.Acquire()
	defer h.closing.Release()
	if h.closed != nil {
		return *h.closed
	}
	h.disconnect()
	quiet := make(chan struct{})
	go func() {
		defer close(quiet)
		h.group.Shutdown()
		h.life.Wait()
	}()
	select {
	case <-quiet:
		h.closed = new(errors.Join(h.storage.Close(), h.dir.Close()))
	case <-time.After(teardownTimeout):
		h.closed = new(errors.New("the node's disk or state machine hangs, so its files were left open"))
	}
	return *h.closed
}
