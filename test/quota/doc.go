// Package quota tests the promises of docs/quotas.md as a user meets them: through real
// clusters, the Go client and the HTTP API. The arithmetic of each algorithm is left to the
// tests of limits, and what needs a stepped clock to those of fsm.
//
// A test that involves time runs on fake time. Asserting times on the real clock was turned down,
// because that would test the machine.
package quota
