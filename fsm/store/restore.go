package store

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The two directories beside a state that is being replaced.
const incomingSuffix, outgoingSuffix = ".incoming", ".outgoing"

// Replace returns a Disk in d's place that holds a copy of checkpoint. It closes d even if it fails.
// A crash part-way leaves the old state, the new one or none, and a node that finds its
// state behind its snapshot restores again.
func (d *Disk) Replace(checkpoint string) (*Disk, error) {
	incoming, outgoing := d.dir+incomingSuffix, d.dir+outgoingSuffix
	steps := []func() error{
		d.Close,
		func() error { return removeReplaced(d.fs, d.dir) },
		func() error { return copyCheckpoint(d.fs, checkpoint, incoming) },
		func() error { return d.fs.Rename(d.dir, outgoing) },
		func() error { return d.fs.Rename(incoming, d.dir) },
		func() error { return syncDir(d.fs, d.fs.PathDir(d.dir)) },
		func() error { return d.fs.RemoveAll(outgoing) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return nil, fmt.Errorf("restoring %s from %s: %w", d.dir, checkpoint, err)
		}
	}
	return Open(d.fs, d.dir, d.logger, d.alarms)
}

// removeReplaced deletes what a crash left of a Replace.
func removeReplaced(fs vfs.FS, dir string) error {
	return errors.Join(fs.RemoveAll(dir+incomingSuffix), fs.RemoveAll(dir+outgoingSuffix))
}

// copyCheckpoint shares the tables, which never change, and copies the few files that do.
func copyCheckpoint(fs vfs.FS, from, to string) error {
	names, err := fs.List(from)
	if err != nil {
		return err
	}
	if err := fs.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		clone := vfs.Copy
		if IsTable(name) {
			clone = vfs.LinkOrCopy
		}
		if err := clone(fs, fs.PathJoin(from, name), fs.PathJoin(to, name)); err != nil {
			return err
		}
	}
	return syncDir(fs, to)
}

func syncDir(fs vfs.FS, dir string) error {
	f, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
