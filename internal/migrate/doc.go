// Package migrate moves stored messages from a running ActiveMQ into a cluster, each exactly once.
//
// A batch is read from ActiveMQ, stored in the cluster, and only then acked. The step that stores it also
// writes the cluster's checkpoint, which names the messages that ActiveMQ may still hold. So after a crash
// at any point, a message that comes again is either in the checkpoint, and is only acked, or was never stored.
// A checkpoint replaces only the version that it was worked out from, so a batch that a dead process left on
// its way cannot be stored beside its successor's.
//
// We turned down dedup ids, which lapse and cost a record for each message; a file, which cannot change in one step
// with the cluster; and XA, with which a dead migration would leave transactions in doubt on both sides.
package migrate
