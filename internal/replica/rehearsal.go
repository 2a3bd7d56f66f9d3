package replica

import (
	"errors"
	"log/slog"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
)

// Rehearser opens copies of a stopped node's state, for cluster.Recover to run its log on.
type Rehearser struct {
	Examiner
	// Halt ends the process when a copy cannot be read or written, and must not return.
	Halt func(cause error)
}

// Rehearse copies the checkpoint into dir. With no checkpoint, the state there starts empty.
func (r Rehearser) Rehearse(checkpoint, dir string) (cluster.Rehearsal, error) {
	disk, err := store.Open(r.fs(), dir, slog.New(slog.DiscardHandler), store.Alarms{Halt: r.Halt})
	if err == nil && checkpoint != "" {
		disk, err = disk.Replace(checkpoint)
	}
	if err != nil {
		return nil, err
	}
	machine, err := fsm.Open(disk)
	if err != nil {
		return nil, errors.Join(err, disk.Close())
	}
	return &rehearsal{disk: disk, machine: machine}, nil
}

type rehearsal struct {
	disk    *store.Disk
	machine *fsm.Machine
	// sequel is nil until an entry has been skipped.
	sequel *sequel
}

func (r *rehearsal) Applied() group.Position { return group.Position(r.machine.View().Applied()) }

func (r *rehearsal) Apply(committed group.Entry) error {
	entry := entryOf(committed)
	if r.sequel != nil {
		if err := r.sequel.revise(entry.Batches); err != nil {
			return err
		}
	}
	return r.apply(entry)
}

func (r *rehearsal) Skip(committed group.Entry) (held []string, err error) {
	if r.sequel == nil {
		r.sequel = newSequel()
	}
	entry := entryOf(committed)
	r.sequel.skip(entry.Batches)
	held, entry.Batches = fsm.Describe(entry.Batches), nil
	return held, r.apply(entry)
}

func (r *rehearsal) apply(entry fsm.Entry) error {
	effects, err := applyOrCatch(r.machine, entry)
	if err != nil {
		return err
	}
	if r.sequel != nil {
		r.sequel.hear(effects.Answers)
	}
	if r.machine.Store().Full() {
		return r.machine.Store().WriteBack()
	}
	return nil
}

func (r *rehearsal) Losses() (undone, refused []string) { return r.sequel.losses() }

func (r *rehearsal) Checkpoint(dir string) error {
	if err := r.machine.Store().WriteBack(); err != nil {
		return err
	}
	return r.disk.Checkpoint(dir)
}

func (r *rehearsal) Close() error { return r.disk.Close() }
