// Package http is a node's HTTP API: health, state, publishing, quotas and administration.
//
// It turns requests into [admin.Caller] calls and refusals into statuses and JSON. Rights,
// limits and queue rules are the broker's.
//
// It is also the only admin API. The client protocol carries these same requests in a frame,
// so the command line needs one port. A second set of admin verbs in that protocol was turned
// down: each would have to be written, documented and guarded twice.
package http
