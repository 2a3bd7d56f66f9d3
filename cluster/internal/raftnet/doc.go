// Package raftnet is hashicorp/raft's network transport on the peer link, wrapped to work
// around what that library gets wrong or leaves out:
//
//   - Heartbeats go through Raft's main loop. On their fast path they change the term
//     while a deposed leader still takes writes, and logs diverge.
//   - An append commits nothing past its own last entry. A follower would commit a stale tail.
//   - A snapshot never empties a log that has all of it, and a node may abstain from elections.
//   - A vote goes by the candidate's log, whatever the voter knows of the members.
//   - Appends are not pipelined, which can deadlock after one rejection.
//   - Followers are told of a commit at once, not with the next append. One whose copy
//     makes a majority is told with the entry itself.
//   - An append is bounded in bytes, and waits while a follower's machine is behind.
//   - A large entry travels in pieces, as decoding it whole takes quadratic time.
//   - A follower that returns is served at once, not after a back-off of up to ten seconds.
//   - Each follower's progress is known, and a snapshot that is sent twice is reported.
//
// Who leads and who is a member it leaves to Raft. A fork of the library was turned down:
// all of this can be done from outside, and upstream's fixes keep arriving.
package raftnet
