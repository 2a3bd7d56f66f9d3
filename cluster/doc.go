// Package cluster is the host of a node's Raft group. It owns the node's identity and data
// directory, its gossip and its link to the other nodes. It starts and stops the group, with the
// parts that find its cluster and guard its files, and says how every node is.
//
// Replicating commands is left to package group, and what they mean to the state machine. Giving the
// group its own ports and directory lock was turned down: several groups could then share neither.
package cluster
