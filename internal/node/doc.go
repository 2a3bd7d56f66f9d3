// Package node wires a broker and its listeners into one running node, and stops them in the
// right order. `sluice serve`, `sluice dev` and package sluicetest all start nodes here.
//
// Flags, signals and the process's memory limit are the caller's; what a protocol does is its
// own package's. A protocol is one row of [Protocols], from which its port flag follows.
// Wiring in the command itself was turned down: tests would then run other wiring than users do.
package node
