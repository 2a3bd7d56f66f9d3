// Package gossip finds nodes and says where they are now, over an encrypted memberlist.
//
// It is for discovery only: views differ and may call a slow node dead, so Raft owns
// membership. Gossiping under the node's id was turned down, because memberlist refuses a
// known name at a new address until it has declared the old one dead. Each start of a node
// gossips under a name of its own, and the latest start wins.
package gossip
