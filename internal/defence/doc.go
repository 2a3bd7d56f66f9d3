// Package defence names the safeguards that a test can switch off, to show that a check notices their absence.
//
// Only a build with the "faults" tag can switch one off. In every other, Without is a constant and the compiler
// removes the branch. Faults of disks, links and clocks are left to cluster/faults. Keeping these there too was
// turned down: the state machine has defences, and must not import the cluster or read a file.
package defence
