// Package presence knows the connections, consumers and producers of the whole cluster.
//
// Each node lists its own in a [Registry], and any node may ask the others: once, for a census, or again and
// again, to follow who comes and goes. A node keeps a journal only while it is being followed.
//
// We turned down putting them in the log. Spring opens and closes a producer for each send, and every cluster would
// pay for that whether or not anybody looked.
package presence
