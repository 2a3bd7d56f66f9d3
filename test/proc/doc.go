// Package proc runs the real sluice binary for tests: nodes as processes, and the command
// line as a user types it.
//
// Each node has a random address in 127.0.0.0/8 and the usual ports, so tests run side by
// side and a node can come back at another address. A test that needs neither signals nor
// the command line starts faster with package sluicetest.
//
// A package that uses it calls [Main] from its TestMain. Under -short, a test that starts a
// process is skipped.
package proc
