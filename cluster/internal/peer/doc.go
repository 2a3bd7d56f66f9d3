// Package peer is the link between nodes: one port, encrypted and authenticated by the
// cluster secret, that carries Raft, forwarded proposals and calls. Nodes are dialled by
// id, and a connection is made only if that very node answers.
//
// It leaves finding addresses to gossip and what is said to its callers. A certificate
// authority was turned down: every node is trusted alike, so one key pair derived from
// the secret proves as much and leaves the operator nothing to issue or renew.
package peer
