// Package network is how a node reaches others: it owns the [Network] interface, and [System],
// which is the machine's own sockets. Package memnet has one in memory, for tests.
//
// What is said on a connection, and its TLS, belong to the callers. Replacing the whole peer link
// and memberlist's transport in tests was turned down: handshakes, deadlines and back-pressure
// are what such tests should run.
package network
