// Package history records what the clients of a cluster did and saw, and checks that against the
// guarantees. The fault harness and the simulator share it. It leaves faults and load to them.
//
// Every body names its own publish, so the checks need nothing from the cluster but its answers.
// Reading the replicas' logs instead was turned down: a log that all agree on can still be wrong.
package history
