package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// Erasure rids a Disk's files of all that was deleted or overwritten before it began. It finds that in
// the tables themselves, so it needs no record of what was purged, and a crash costs only its progress.
//
// A dead value lies beneath the tombstone or the newer value that killed it, until a compaction brings
// the two together. So the tables that may hold one of those are compacted into the last level, one at
// a time. Disk.Compact would rewrite the whole backlog for one message.
type Erasure struct {
	disk *Disk
	// before is the last sequence number that it covers.
	before pebble.SeqNum
	// from is the least key at which anything may be left.
	from []byte
	// manifests counts the changes of manifest since the tables were done, and manifest is the latest.
	manifests int
	manifest  string
	// obsolete is the files that Pebble has yet to delete.
	obsolete []string
}

// Progress is what a step of an Erasure came to.
type Progress int

const (
	// Working means that the next step can follow at once.
	Working Progress = iota
	// Waiting means that all that is left are files which a reader has open, or which Pebble is deleting.
	Waiting
	// Erased means that nothing is left.
	Erased
)

// BeginErasure covers all that has been written back.
func (d *Disk) BeginErasure() (*Erasure, error) {
	if err := errors.Join(d.db.Flush(), removeReplaced(d.fs, d.dir)); err != nil {
		return nil, err
	}
	e := &Erasure{disk: d, from: []byte{byte(Root)}}
	levels, err := d.db.SSTables()
	for _, table := range slices.Concat(levels...) {
		e.before = max(e.before, table.LargestSeqNum)
	}
	return e, err
}

// Of reports whether the erasure is of d, and not of one that d has replaced.
func (e *Erasure) Of(d *Disk) bool { return e.disk == d }

// Step does a bounded part of the work, beside anything that a Store does.
func (e *Erasure) Step(ctx context.Context) (Progress, error) {
	if e.manifest == "" {
		return Working, e.compactNext(ctx)
	}
	if e.manifests <= keptManifests {
		return Working, e.outgrowManifest(ctx)
	}
	stale, err := e.disk.staleFiles()
	if e.obsolete = slices.DeleteFunc(e.obsolete, func(name string) bool { return !slices.Contains(stale, name) }); len(e.obsolete) > 0 || err != nil {
		return Waiting, err
	}
	return Erased, syncDir(e.disk.fs, e.disk.dir)
}

// compactNext asks for one key only. Pebble takes the whole of each table that spans it, whereas the
// table's own range would also take every table of the backlog that lies between two tombstones.
func (e *Erasure) compactNext(ctx context.Context) error {
	d := e.disk
	table, found, err := e.nextTable()
	if err != nil {
		return err
	}
	if !found {
		e.manifest, err = d.currentManifest()
		return err
	}
	if bytes.Compare(table.Smallest.UserKey, e.from) > 0 {
		e.from = table.Smallest.UserKey
	}
	if table.bottom { // which Pebble rewrites only if something lands on it
		if err := d.restate(e.from); err != nil {
			return err
		}
	}
	return d.db.Compact(ctx, e.from, keyAfter(e.from), false)
}

type placedTable struct {
	pebble.TableInfo
	bottom bool
}

// nextTable finds the first table that may hide something dead, or that names a deleted record.
func (e *Erasure) nextTable() (_ placedTable, found bool, _ error) {
	levels, err := e.disk.db.SSTables(pebble.WithKeyRangeFilter(e.from, []byte{byte(bodyPrefix) + 1}))
	var tables []placedTable
	for level, listed := range levels {
		for _, table := range listed {
			if table.SmallestSeqNum <= e.before {
				tables = append(tables, placedTable{table.TableInfo, level == len(levels)-1})
			}
		}
	}
	slices.SortFunc(tables, func(a, b placedTable) int { return bytes.Compare(a.Smallest.UserKey, b.Smallest.UserKey) })
	for _, table := range tables {
		// A body is never overwritten, and its key is a number. A record is, and its key may hold a
		// message's. Pebble may move a table into the last level as it is, tombstones and all.
		switch records := table.Smallest.UserKey[0] < byte(bodyPrefix); {
		case records && !table.bottom:
			return table, true, nil
		case records || !table.bottom:
			if found, err := e.disk.mayHaveTombstones(table.TableInfo); found || err != nil {
				return table, found, err
			}
		}
	}
	return placedTable{}, false, err
}

// mayHaveTombstones is true of a table that has gone, since they may have gone elsewhere.
func (d *Disk) mayHaveTombstones(table pebble.TableInfo) (bool, error) {
	first := table.Smallest.UserKey
	levels, err := d.db.SSTables(pebble.WithKeyRangeFilter(first, keyAfter(first)), pebble.WithProperties())
	return !slices.ContainsFunc(slices.Concat(levels...), func(found pebble.SSTableInfo) bool {
		return found.FileNum == table.FileNum && found.Properties.NumDeletions == 0 // which counts ranges too
	}), err
}

// restate writes a record again as it is, or its absence.
func (d *Disk) restate(key []byte) error {
	d.writer <- struct{}{}
	defer func() { <-d.writer }()
	value, lent, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return d.db.Delete(key, pebble.NoSync)
	} else if err != nil {
		return err
	}
	return errors.Join(d.db.Set(key, value, pebble.NoSync), lent.Close())
}

func keyAfter(key []byte) []byte { return append(slices.Clip(key), 0) }

// outgrowManifest comes once the tables are done. A manifest has the first and last key of every table
// that there has been in its time.
func (e *Erasure) outgrowManifest(ctx context.Context) error {
	if err := e.disk.padManifest(ctx); err != nil {
		return err
	}
	current, err := e.disk.currentManifest()
	if err != nil || current == e.manifest {
		return err
	}
	if e.manifest, e.manifests = current, e.manifests+1; e.manifests > keptManifests {
		e.obsolete, err = e.disk.staleFiles()
	}
	return err
}
