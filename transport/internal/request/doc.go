// Package request matches a session's replies to the requests that caused them, for a protocol
// whose clients do not number their requests as the broker does.
//
// What a reply means, and what the client is told, is left to the handler. We turned down a channel
// for each request: most replies only queue a frame, and would each cost a goroutine to wait for them.
package request
