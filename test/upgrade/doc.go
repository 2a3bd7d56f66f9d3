// Package upgrade holds today's code to the last release, which it builds from the clone's
// history: a cluster is upgraded under load, the release's own programs run against today's
// nodes, and the Go API and the list in test/surface are compared with the release's. The tests
// need the build tag upgrade. See docs/compatibility.md.
//
// What the release stored is left to test/compat, which needs no history. Keeping a copy of the
// release's client here was turned down: a copy can be edited until it passes.
package upgrade
