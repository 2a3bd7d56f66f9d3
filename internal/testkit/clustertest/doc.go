// Package clustertest has the [Fixture] with which tests drive a cluster as its users do: through
// the Go client and the HTTP API.
//
// Starting and stopping nodes is left to sluicetest, and plain checks and waits to testkit. One
// cluster shared by a package's tests was turned down: a cluster on fake time belongs to one
// bubble, and a test with its own can limit it or break it.
package clustertest
