package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// fixturePatterns match the files that Pebble writes as it opens and then leaves alone. They have no
// checksums, and a checkpoint or the next start fails without them.
var fixturePatterns = []string{"OPTIONS-*", "*.log", "marker.format-version.*"}

// readFixtures takes the newest of each, as Pebble is about to delete those of its last run.
func (d *Disk) readFixtures() error {
	names, err := d.fs.List(d.dir)
	if err != nil {
		return err
	}
	slices.SortFunc(names, newestFirst)
	d.fixtures = map[string][]byte{}
	for _, pattern := range fixturePatterns {
		i := slices.IndexFunc(names, func(name string) bool {
			matches, _ := filepath.Match(pattern, name) // the patterns are well formed
			return matches
		})
		if i < 0 {
			continue
		}
		if d.fixtures[names[i]], err = readFile(d.fs, d.fs.PathJoin(d.dir, names[i])); err != nil {
			return err
		}
	}
	return nil
}

// newestFirst orders the names of one kind of file by the numbers in them.
func newestFirst(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(b, a)) }

// VerifyUpkeep checks all that is not a table: the files would open as the state that is open.
// It may fail for no fault beside a flush or a compaction, which change Layout.
func (d *Disk) VerifyUpkeep() error {
	for _, name := range slices.Sorted(maps.Keys(d.fixtures)) {
		path := d.fs.PathJoin(d.dir, name)
		if content, err := readFile(d.fs, path); err != nil {
			return err
		} else if !bytes.Equal(content, d.fixtures[name]) {
			return fmt.Errorf("%s is not as this node wrote it", path)
		}
	}
	if err := VerifyManifest(d.fs, d.dir); err != nil {
		return err
	}
	err := Examine(d.fs, d.dir, func(stored *Disk) error {
		if stored.layout() != d.layout() {
			return fmt.Errorf("the manifest in %s does not list the tables that are in use", d.dir)
		}
		return nil
	})
	if errors.Is(err, ErrNoState) {
		return fmt.Errorf("%s no longer opens: %w", d.dir, err)
	}
	return err
}

// Layout says which table is at which level. Every flush and compaction changes it, and it is
// never behind what the manifest held at the call.
func (d *Disk) Layout() string {
	metrics := d.db.Metrics() // waits for an edit that is in the manifest and has yet to take effect
	// The count tells of tables that came and went.
	return fmt.Sprint(metrics.Flush.Count, " ", d.layout())
}

func (d *Disk) layout() string {
	var layout []byte
	levels, _ := d.db.SSTables() // it fails only if asked for more than names
	for level, tables := range levels {
		for _, table := range tables {
			layout = fmt.Appendf(layout, "%d:%d ", level, table.FileNum)
		}
	}
	return string(layout)
}

// VerifyManifest checks that the manifest in dir, if there is one, is whole records to its end. Pebble
// takes the first that it cannot read for the end, says nothing, and so opens an earlier state.
func VerifyManifest(files vfs.FS, dir string) error {
	found, err := pebble.Peek(dir, files)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !found.Exists {
		return nil
	} else if err != nil {
		return fmt.Errorf("the state in %s: %w", dir, err)
	}
	content, err := readFile(files, found.ManifestFilename)
	if err != nil {
		return err
	}
	records := record.NewReader(bytes.NewReader(content), 0)
	for whole := int64(0); whole < int64(len(content)); whole = records.Offset() {
		next, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		if err != nil {
			return fmt.Errorf("%s cannot be read from byte %d", found.ManifestFilename, whole)
		}
	}
	return nil
}

func readFile(files vfs.FS, path string) ([]byte, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// RemoveLeftovers deletes what a crash left of a flush, a compaction or a Replace, in a state that is
// closed. Pebble does so too as it opens, but only after it has written, which a full disk forbids.
func RemoveLeftovers(files vfs.FS, dir string) error {
	var tables []string
	err := Examine(files, dir, func(disk *Disk) (err error) {
		tables, err = disk.Tables()
		return err
	})
	if errors.Is(err, ErrNoState) {
		return nil
	} else if err != nil {
		return err
	}
	names, err := files.List(dir)
	for _, name := range names {
		if _, live := slices.BinarySearch(tables, name); IsTable(name) && !live {
			err = errors.Join(err, files.Remove(files.PathJoin(dir, name)))
		}
	}
	return errors.Join(err, removeReplaced(files, dir))
}
