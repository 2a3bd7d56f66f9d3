// Package memnet is a network in memory, on which whole clusters run under testing/synctest.
//
// A [Fabric] joins hosts, and each [Host] is a network.Network. Streams have bounded buffers, so a
// reader that stops holds up its writer. While the link between two hosts is cut, a dial waits,
// packets are lost, and what is written to a stream arrives when the link heals, as with TCP.
// Delivery takes no time unless a [Fault] delays it, and every wait is one that synctest counts as
// durable. Make the Fabric inside the bubble that uses it.
//
// net.Pipe was turned down: it has no buffer, so two sides that both write first wait for ever,
// and it cannot be half closed.
package memnet
