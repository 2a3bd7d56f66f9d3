// Package scheduler is ActiveMQ's scheduler: it sends the messages of JMS and STOMP clients when they are due, and lists
// and cancels those that are not.
//
// A plain delay to a queue waits in that queue, and needs nothing of this package to be delivered. Anything else is a job,
// which is a delayed message of [destination.Jobs]. So jobs are replicated, metered, kept on disk and shown to an operator as
// any message is. A job that is due is ready there, in the lane of its destination, and the leader's node proposes an
// [fsm.Fire] for it. A destination that has no room holds up only its own lane.
//
// We turned down a consumer of that queue, which would ack and publish in a transaction. It would hold leases on the
// jobs of a full destination, and a leased job cannot be cancelled.
package scheduler
