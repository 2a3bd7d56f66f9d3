// Package discovery brings a node to its cluster. It joins the gossip, founds a cluster with other
// new nodes if there is none, and stops a node that is in the wrong place: removed, among another
// cluster's nodes, or running on a copy of another's directory.
//
// Admitting a node is left to the leader. Having every founder write the first entry was turned
// down: Raft does not notice if their lists of members differ.
package discovery
