// Package mesh is a host's view of the other nodes: who is in sight by gossip, the link to them,
// and what each says of itself when it is asked.
//
// Who is a member it leaves to Raft. Spreading each node's progress by gossip was turned down: an
// election cannot wait for it, and a node that is frozen would still seem to speak.
package mesh
