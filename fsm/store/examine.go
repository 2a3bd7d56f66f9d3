package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const tableSuffix = ".sst"

// IsTable reports whether a file of the state holds records. Checkpoints share those by hard links.
func IsTable(name string) bool { return strings.HasSuffix(name, tableSuffix) }

// ErrNoState means that a directory holds no state, or does not exist.
var ErrNoState = errors.New("there is no state")

// Examine opens a checkpoint or a state for reading, and changes none of its files. What would halt
// a replica is an error here, as the files need not be its own.
func Examine(files vfs.FS, dir string, look func(*Disk) error) (err error) {
	defer recoverInto(&err, "the state in "+dir)
	if _, err := files.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		return ErrNoState
	}
	d := newDisk(lockless{files}, dir, slog.New(slog.DiscardHandler), Alarms{Halt: func(err error) { panic(err) }})
	options := d.options()
	options.ReadOnly, options.DisableTableStats = true, true // so that only this goroutine reads
	options.EventListener.DataCorruption = func(pebble.DataCorruptionInfo) {}
	if d.db, err = pebble.Open(dir, options); errors.Is(err, pebble.ErrDBDoesNotExist) {
		return ErrNoState
	} else if err != nil {
		return fmt.Errorf("the state in %s: %w", dir, err)
	}
	defer d.Close()
	return look(d)
}

// recoverInto also catches Pebble's own panics, as it trusts what it has no checksum for.
func recoverInto(err *error, what string) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
		if !strings.Contains(cause.Error(), what) {
			*err = fmt.Errorf("%s: %w", what, cause)
		}
	default:
		*err = fmt.Errorf("%s: %v", what, cause)
	}
}

// Tables names the files that hold the records now.
func (d *Disk) Tables() (names []string, err error) {
	levels, err := d.db.SSTables()
	for _, table := range slices.Concat(levels...) {
		names = append(names, table.BackingSSTNum.String()+tableSuffix)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Files names what a copy of a closed state needs. A crash may have left tables that it does not.
func (d *Disk) Files() ([]string, error) {
	tables, err := d.Tables()
	if err != nil {
		return nil, err
	}
	others, err := d.fs.List(d.dir)
	return append(tables, slices.DeleteFunc(others, func(name string) bool { return IsTable(name) || name == "LOCK" })...), err
}

// VerifyFile checks every block of a table against its checksum. The other files are checked by
// opening the state.
func VerifyFile(files vfs.FS, path string) (err error) {
	if !IsTable(path) {
		return nil
	}
	defer recoverInto(&err, path)
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	options := new(Disk).options()
	options.EnsureDefaults()
	table, err := sstable.NewReader(context.Background(), readable, options.MakeReaderOptions())
	if err != nil {
		_ = readable.Close() // it was only read
		return fmt.Errorf("%s: %w", path, err)
	}
	defer table.Close()
	if err := table.ValidateBlockChecksums(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
