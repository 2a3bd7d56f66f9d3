package cluster

import (
	"io"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
)

// What is here works on the machine's own files, with no node running on them.

type (
	// Recovery says what a survivor holds.
	Recovery = rescue.Recovery
	// Skip is what it costs to give up entries.
	Skip = rescue.Skip
	// Rehearser is an Examiner that can also run the state machine.
	Rehearser = rescue.Rehearser
	// Rehearsal is a state machine with no node around it.
	Rehearsal = rescue.Rehearsal
	// PanicError says that a state machine panicked on an entry.
	PanicError = rescue.PanicError
)

// StoredFaultAdvice is for a panic that no command causes.
const StoredFaultAdvice = rescue.StoredFaultAdvice

// Recover makes the stopped node in dir the only member of a new cluster that has all that can be
// read of its data. It first shows confirm what would be kept, and changes nothing if that returns an error.
func Recover(dir string, examiner Examiner, confirm func(Recovery) error) error {
	return rescue.Recover(disk.FS{}, dir, examiner, confirm)
}

// RecoverSkipping is Recover for a node that panics on the entries with these indexes, which are
// given up. It refuses any that does not panic.
func RecoverSkipping(dir string, rehearser Rehearser, indexes []uint64, confirm func(Recovery) error) error {
	return rescue.RecoverSkipping(disk.FS{}, dir, rehearser, indexes, confirm)
}

// Restore makes dir, which must be empty or missing, the directory of the only node of a
// new cluster that holds the backup's state. If the backup is refused, dir is left as it was.
func Restore(backup io.Reader, dir string, examiner Examiner) error {
	return rescue.Restore(disk.FS{}, backup, dir, examiner)
}

// LoadSecret reads a cluster secret, first creating the file if it is missing. Nodes that
// race to create it all get the same secret.
func LoadSecret(path string) ([]byte, error) { return datadir.LoadSecret(disk.FS{}, path) }
