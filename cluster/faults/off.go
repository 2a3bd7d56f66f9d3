//go:build !faults

package faults

import (
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft-wal/types"
)

// NoFsync reports whether the log confirms writes that it has not synced.
func NoFsync() bool { return false }

// NoDedup reports whether a resent batch is applied again.
func NoDedup() bool { return false }

// FastHeartbeats reports whether heartbeats bypass Raft's main loop.
func FastHeartbeats() bool { return false }

// ShortLog reports whether far less log than usual is kept.
func ShortLog() bool { return false }

// TinyLog reports whether the log and its segments are as small as they can usefully be.
func TinyLog() bool { return false }

// QuickScrub reports whether the scrub runs without its rests.
func QuickScrub() bool { return false }

// Diverges reports whether the named node's machine is to miss the commands of its entries.
func Diverges(string) bool { return false }

// AfterEntry comes when the machine has applied the entry with this index.
func AfterEntry(uint64) {}

// AfterBatch comes when the machine has applied an entry with these commands.
func AfterBatch([][]byte) {}

// PauseAppend delays the named leader between reading its last index and its commit index.
func PauseAppend(string) {}

// SlowSync waits for as long as a sync on the named node's disk is to take.
func SlowSync(string) {}

// BoltWrite is what becomes of the named node's writes to raft.db.
func BoltWrite(string) error { return nil }

// ClockStep is how far out the wall clock is by which the named node guesses log time.
func ClockStep(string) time.Duration { return 0 }

// Link reports what happens to traffic from one named node to another.
func Link(_, _ string) (delay time.Duration, drop bool) { return 0, false }

// LogFiles returns the file system that the named node's log is kept on.
func LogFiles(_ string, disk types.VFS) types.VFS { return disk }

// StateFiles returns the file system that the named node's state is kept on.
func StateFiles(_ string, disk vfs.FS) vfs.FS { return disk }
