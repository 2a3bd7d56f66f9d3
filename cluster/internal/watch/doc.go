// Package watch notices the faults that no file shows: a disk or a state machine that hangs, and
// replicas that draw different results from one entry.
//
// It takes the node out of the cluster, and leaves mending it to package repair. Logging the digests
// was turned down: an idle cluster would go on writing, and one without a leader could not compare.
package watch
