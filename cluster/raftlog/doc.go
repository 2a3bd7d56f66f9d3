// Package raftlog keeps Raft's log, term and vote on disk. To either backing store it adds
// what Raft's interfaces lack: a checksum on each entry, a cache bounded in bytes, a count
// of bytes by which to trim, and the means to tell that something is missing.
//
// When to trim is the caller's decision. raft.LogCache was turned down: it counts entries,
// not bytes, and empties itself at every trim.
package raftlog
