// Package observe is what a node keeps only so that operators can ask: an hour of history, counts of
// refusals and hot keys, timings, and the evidence from which package explain says why a queue stands.
// It also lists the connections of all the nodes, and passes on a request to close one.
//
// It changes nothing in the state and writes nothing to the log, so it answers when there is no
// leader. Who may ask is left to package admin. We turned down replicating these records: each node
// keeps its own in memory, and a question is put to all of them.
package observe
