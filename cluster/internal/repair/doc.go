// Package repair looks after a node's own files. It examines them before a start and scrubs them
// afterwards, mends in place what has a second copy, and sets the rest aside to be rebuilt.
//
// The copying is left to Raft, as for any new member, and what needs an operator to package rescue.
// Fetching single entries or tables from a peer was turned down: the node would go on voting on
// promises that it may have forgotten, and each kind of file would need a repair of its own.
package repair
