package sluicetest

import (
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/raftlog"
)

// memoryDiskBytes is the room that a node in memory sees, from which its default limits follow.
const memoryDiskBytes = 64 << 30

// memoryDisk is a node's files in memory. It never fills.
type memoryDisk struct{ vfs.FS }

func (memoryDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: memoryDiskBytes, TotalBytes: memoryDiskBytes}, nil
}

// newFiles returns the file system of one node, which is nil for the machine's own. Bolt maps its
// file, and so can use no other.
func (o *options) newFiles() vfs.FS {
	if !o.inMemory || o.logStore == raftlog.Bolt {
		return nil
	}
	return memoryDisk{vfs.NewMem()}
}
