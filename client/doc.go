// Package client publishes to, consumes from and asks quotas of a Sluice cluster.
//
// A [Client] is one connection to any one node, shared by all goroutines. When that node
// stops, drains or falls silent, the client moves to another that it was given or has learned
// of, resends what had no answer and restarts its consumers. A resent publish is stored once.
// Which node leads, who gets which message and whether there is room are left to the cluster.
//
// We turned down a connection per producer or consumer. It would isolate a blocked
// producer by leaving its socket unread, but windows do that on one socket, and one
// socket lets one write carry the publishes and acks of every goroutine.
package client
