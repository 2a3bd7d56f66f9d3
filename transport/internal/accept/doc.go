// Package accept is what the protocols with sessions have in common: the accept loop, the end of
// every connection when the server closes, and a bound on those that have not logged in. It
// reads and writes nothing, and leaves timeouts and farewells to each protocol.
//
// At that bound the oldest connection makes way. Refusing the newest was turned down: silent
// peers could then keep everyone else out.
package accept
