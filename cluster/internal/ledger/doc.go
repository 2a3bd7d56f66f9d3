// Package ledger is the format of a log entry, and the replicated state by which every replica
// drops the same resent, early and fenced batches.
//
// It never looks inside a command, and does no I/O of its own. Having the leader drop them before
// the log was turned down: a new leader does not know what its predecessor's last entries held.
package ledger
