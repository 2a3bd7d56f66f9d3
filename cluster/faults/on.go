//go:build faults

package faults

import (
	"bytes"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft-wal/types"

	"github.com/sluicemq/sluice/internal/defence"
)

// syncPoll is how often a sync that is being held up looks at the plan.
const syncPoll = 10 * time.Millisecond

// Plan is everything that is wrong at the moment. Nodes go by name, so all the nodes of a
// cluster can share one plan.
type Plan struct {
	// NoFsync makes the log confirm writes that it has not synced.
	NoFsync bool `json:"no_fsync,omitempty"`
	// NoDedup applies a resent batch again. It must be the same on all nodes at all times.
	NoDedup bool `json:"no_dedup,omitempty"`
	// FastHeartbeats lets heartbeats bypass Raft's main loop, on nodes started from now on.
	FastHeartbeats bool `json:"fast_heartbeats,omitempty"`
	// LoseUnsynced keeps raft-wal's and Pebble's writes in memory until they are synced, on
	// nodes started from now on, so that killing a process loses what a power cut would.
	LoseUnsynced bool `json:"lose_unsynced,omitempty"`
	// ShortLog makes nodes started from now on snapshot and trim after little log, so that
	// a light load brings about flushes and installs.
	ShortLog bool `json:"short_log,omitempty"`
	// TinyLog goes further, and makes the segments small too, so that a few hundred entries
	// bring about all that can happen to a log.
	TinyLog bool `json:"tiny_log,omitempty"`
	// FullDisks names the nodes whose raft-wal and Pebble writes fail for lack of space.
	FullDisks []string `json:"full_disks,omitempty"`
	// SlowDisks says how long each sync takes on the named nodes. One that is waiting follows the plan.
	SlowDisks map[string]time.Duration `json:"slow_disks,omitempty"`
	// BrokenBolts names the nodes whose writes to raft.db fail with an I/O error.
	BrokenBolts []string `json:"broken_bolts,omitempty"`
	// Diverge names the nodes whose machines miss the commands of the entries that they apply.
	Diverge []string `json:"diverge,omitempty"`
	// PanicOn makes Apply panic at the end of any entry that has this text in a command.
	PanicOn string `json:"panic_on,omitempty"`
	// PanicFrom makes it panic at the end of this entry and of every later one, as a stored timer might.
	PanicFrom uint64 `json:"panic_from,omitempty"`
	// PauseAppends is how long the named leaders pause as they build an append.
	PauseAppends map[string]time.Duration `json:"pause_appends,omitempty"`
	// QuickScrub has the scrub run without its rests.
	QuickScrub bool `json:"quick_scrub,omitempty"`
	// Without lists the defences that are switched off. A node follows it from its next use of a link or its disk.
	Without []defence.Defence `json:"without,omitempty"`
	// ClockSteps is added to the named nodes' wall clocks.
	ClockSteps map[string]time.Duration `json:"clock_steps,omitempty"`
	Links      []LinkFault              `json:"links,omitempty"`
}

// LinkFault drops or delays what one node sends to another, gossip included. On a
// connection, dropped bytes arrive once the link heals, as TCP would resend them, and the
// delay is paid for each write or 128 KiB, so it also makes the link narrow.
type LinkFault struct {
	From  string        `json:"from"`
	To    string        `json:"to"`
	Drop  bool          `json:"drop,omitempty"`
	Delay time.Duration `json:"delay,omitempty"`
}

// NoFsync reports whether the log confirms writes that it has not synced.
func NoFsync() bool { return current().NoFsync }

// NoDedup reports whether a resent batch is applied again.
func NoDedup() bool { return current().NoDedup }

// FastHeartbeats reports whether heartbeats bypass Raft's main loop.
func FastHeartbeats() bool { return current().FastHeartbeats }

// ShortLog reports whether far less log than usual is kept.
func ShortLog() bool { return current().ShortLog }

// TinyLog reports whether the log and its segments are as small as they can usefully be.
func TinyLog() bool { return current().TinyLog }

// QuickScrub reports whether the scrub runs without its rests.
func QuickScrub() bool { return current().QuickScrub }

// Diverges reports whether the named node's machine is to miss the commands of its entries.
func Diverges(node string) bool { return slices.Contains(current().Diverge, node) }

// AfterEntry comes when the machine has applied the entry with this index.
func AfterEntry(index uint64) {
	if from := current().PanicFrom; from != 0 && index >= from {
		panic("injected into the state")
	}
}

// AfterBatch comes when the machine has applied an entry with these commands.
func AfterBatch(commands [][]byte) {
	if text := []byte(current().PanicOn); len(text) > 0 && slices.ContainsFunc(commands, func(c []byte) bool { return bytes.Contains(c, text) }) {
		panic("injected into a command")
	}
}

var (
	pausing atomic.Bool
	paused  atomic.Int64
)

// PausedAppends counts the appends that PauseAppend has delayed.
func PausedAppends() int64 { return paused.Load() }

// PauseAppend delays the named leader between reading its last index and its commit index.
// Raft calls its transport there, as it does elsewhere. One append waits at a time, so that
// another follower can move the commit index meanwhile.
func PauseAppend(node string) {
	if pause := current().PauseAppends[node]; pause > 0 &&
		bytes.Contains(debug.Stack(), []byte("setupAppendEntries")) && pausing.CompareAndSwap(false, true) {
		defer pausing.Store(false)
		paused.Add(1)
		time.Sleep(pause)
	}
}

// SlowSync waits for as long as a sync on the named node's disk is to take.
func SlowSync(node string) {
	for began := time.Now(); time.Since(began) < current().SlowDisks[node]; {
		time.Sleep(syncPoll)
	}
}

// BoltWrite is what becomes of the named node's writes to raft.db.
func BoltWrite(node string) error {
	SlowSync(node)
	if slices.Contains(current().BrokenBolts, node) {
		return syscall.EIO
	}
	return nil
}

// ClockStep is how far out the wall clock is by which the named node guesses log time.
func ClockStep(node string) time.Duration { return current().ClockSteps[node] }

// Link reports what happens to traffic from one named node to another.
func Link(from, to string) (delay time.Duration, drop bool) {
	for _, link := range current().Links {
		if link.From == from && link.To == to {
			delay, drop = delay+link.Delay, drop || link.Drop
		}
	}
	return delay, drop
}

// LogFiles returns the file system that the named node's log is kept on.
func LogFiles(node string, disk types.VFS) types.VFS {
	return files{disk, node, current().LoseUnsynced}
}

// StateFiles returns the file system that the named node's state is kept on.
func StateFiles(node string, disk vfs.FS) vfs.FS {
	return stateFiles{disk, node, current().LoseUnsynced}
}
