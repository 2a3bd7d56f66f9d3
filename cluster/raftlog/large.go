package raftlog

import (
	"path/filepath"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/disk"
)

// largeBytes is the size from which an entry's data gets a file of its own. raft-wal
// writes an entry of over 64 MiB and then cannot read it, and both stores copy an entry
// into buffers that they keep.
const largeBytes = 8 << 20

// largeEntries is the directory of those files, each named for its index. A file is
// written before its entry and removed after it.
type largeEntries struct {
	files disk.FS
	dir   string
}

func (c Config) large() largeEntries { return largeEntries{c.Files, filepath.Join(c.Dir, "large")} }

func (l largeEntries) path(index uint64) string {
	return filepath.Join(l.dir, strconv.FormatUint(index, 10))
}

func (l largeEntries) write(entry *raft.Log) error {
	return l.files.WriteFile(l.path(entry.Index), entry.Data)
}

func (l largeEntries) read(index uint64) ([]byte, error) { return l.files.ReadFile(l.path(index)) }

func (l largeEntries) drop(from, through uint64) error {
	return l.remove(func(index uint64) bool { return from <= index && index <= through })
}

// keep removes what a crash left outside the log.
func (l largeEntries) keep(first, last uint64) error {
	return l.remove(func(index uint64) bool { return index == 0 || index < first || last < index })
}

func (l largeEntries) remove(unwanted func(index uint64) bool) error {
	names, err := l.files.List(l.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		index, _ := strconv.ParseUint(name, 10, 64) // 0 for an unfinished file
		if unwanted(index) {
			if err := l.files.Remove(filepath.Join(l.dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}
