// Package sim runs whole clusters and their clients on fake time, over a network and disks in
// memory, and breaks them as a seed says. Its tests need the "faults" build tag. What the clients
// saw is checked by package history. To add a feature to the workload, see the list of features.
//
// Each seed has a process of its own, so that a panic or a stopped clock costs only that seed, and
// the switches of package defence reach no other.
//
// A seed fixes the faults that are drawn, not how goroutines interleave. Replaying that too was
// turned down: it needs a Go runtime of our own, or a Raft, gossip and Pebble with no goroutines.
package sim
