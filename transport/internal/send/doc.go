// Package send does for a client what Sluice's own clients do for themselves. It keeps publishes
// in streams, numbers them, holds back what exceeds the producer's window, and sends again what
// an overloaded node has shed. A [Budget] bounds the memory of all that it holds back.
//
// Which publishes share a stream, and what a client is told, is left to the protocol. Limits and
// quotas are the broker's.
//
// We turned down stopping the connection's reader as soon as a stream is blocked: the acks that
// would make room may be behind the next publish. The reader stops only when the budget is spent.
package send
