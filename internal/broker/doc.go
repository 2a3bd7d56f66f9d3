// Package broker is what is local to one node: sessions, the memory budget, producer flow
// control and the pace of each consumer. Transports translate their protocol into calls on
// a [Session] or a [Caller]; replication is left to cluster, and every decision that all
// nodes must agree on to fsm.
//
// One mutex guards the replica and all local state, and nothing waits while holding it. So
// a look at the replica and the proposal it leads to are one step, and an entry's effects
// reach their sessions before anything else is seen. We turned down a goroutine per queue
// or per consumer: at one hand-off per message, channels cost more than the work.
package broker
