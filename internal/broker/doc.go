// Package broker serves one node's clients: their sessions, the memory budget, producer flow control
// and the pace of each consumer. Transports translate their protocol into calls on a [Session].
// Every decision that all nodes must agree on is left to fsm, which the broker reads and proposes to
// through the replica.
//
// All of its state is under the replica's lock, and nothing waits while holding that. We turned down
// a goroutine per queue or per consumer: at one hand-off per message, channels cost more than the work.
package broker
