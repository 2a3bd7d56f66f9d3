// Package transaction holds the messages of a connection's open transactions until they end, for
// a protocol whose clients send them one by one. The broker hears of a transaction only at its commit.
//
// It bounds how many are open, and the size of each. Acks, names and the commit itself are left to
// the protocol, which sends it on a stream of package send.
//
// We turned down logging each message as it arrives: an open transaction would hold replicated
// state for as long as its client liked, and a rollback would cost a write.
package transaction
