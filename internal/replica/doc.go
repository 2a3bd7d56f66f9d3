// Package replica is this node's copy of the state: one state machine, its disk, and the commands
// that the node has proposed. Replication is left to cluster, and what a command means to fsm.
//
// One lock guards the machine, and the broker keeps its sessions under it too. So a look at the
// state and the proposal that it leads to are one step, and an entry's effects reach their sessions
// before anything else is seen. We turned down a second lock for the broker: between the two, a node
// would count an entry's claims both as applied and as still ahead, and refuse what fits.
//
// Nobody who holds the lock waits for a disk, except Apply for the records that an entry needs.
// Readers see only what is in memory, and [Replica.Look] lets go of the lock to fetch the rest.
// Bodies are read, and changes written back, with the lock free.
package replica
