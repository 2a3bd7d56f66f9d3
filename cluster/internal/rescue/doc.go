// Package rescue makes a new cluster of one from what is left of an old one: a backup, or the files
// of a stopped node. It also says beforehand what those files can give, and leaves out an entry
// that the state machine panics on.
//
// It runs no node, and leaves damage that the others can mend to package repair. raft.RecoverCluster
// was turned down: it needs a running state machine and a log that opens, and it rewrites the only copy.
// So was a mark in the log on the entry to skip: every build would have to replay what follows it alike.
package rescue
