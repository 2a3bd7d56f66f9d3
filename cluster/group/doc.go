// Package group is one Raft group on one node. It carries the node's commands to the leader in
// batches, applies what is committed, elects leaders, changes members, and snapshots and trims the
// log. The state machine sees each command once, in the order its node proposed it.
//
// The node's identity, its sockets and the soundness of its files are the host's, which lends the
// group what it needs. Nothing here is shared between groups.
//
// It never looks inside a command and hands back no results: the state machine on the
// proposing node sees the command apply and answers from there. A future per command was
// turned down, as it costs an allocation and a wake-up per message and still cannot say
// what happened when a leader dies.
//
// A command's way is outbox.go, forward.go, receive.go, intake.go and sequence.go, then on
// every node apply.go.
package group
