package raftlog

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// largeBytes is the size from which an entry's data gets a file of its own. raft-wal
// writes an entry of over 64 MiB and then cannot read it, and both stores copy an entry
// into buffers that they keep.
const largeBytes = 8 << 20

// largeEntries is the directory of those files, each named for its index. A file is
// written before its entry and removed after it.
type largeEntries string

func largeDir(dir string) largeEntries { return largeEntries(filepath.Join(dir, "large")) }

func (dir largeEntries) path(index uint64) string {
	return filepath.Join(string(dir), strconv.FormatUint(index, 10))
}

func (dir largeEntries) write(entry *raft.Log) error {
	return datadir.WriteFile(dir.path(entry.Index), entry.Data)
}

func (dir largeEntries) read(index uint64) ([]byte, error) { return os.ReadFile(dir.path(index)) }

func (dir largeEntries) drop(from, through uint64) error {
	return dir.remove(func(index uint64) bool { return from <= index && index <= through })
}

// keep removes what a crash left outside the log.
func (dir largeEntries) keep(first, last uint64) error {
	return dir.remove(func(index uint64) bool { return index == 0 || index < first || last < index })
}

func (dir largeEntries) remove(unwanted func(index uint64) bool) error {
	files, err := os.ReadDir(string(dir))
	if err != nil {
		return err
	}
	for _, file := range files {
		index, _ := strconv.ParseUint(file.Name(), 10, 64) // 0 for an unfinished file
		if unwanted(index) {
			if err := os.Remove(filepath.Join(string(dir), file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
