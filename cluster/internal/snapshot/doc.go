// Package snapshot is Raft's snapshot store for a state machine that can checkpoint itself
// into a directory of hard links. Taking a snapshot copies nothing; the files become a
// stream only when a lagging node or a backup opens one.
//
// What the files mean is the state machine's affair. raft.FileSnapshotStore was turned
// down: it writes the whole state for every snapshot and reads it twice to open one.
package snapshot
