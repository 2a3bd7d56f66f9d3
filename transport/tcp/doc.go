// Package tcp serves the client protocol: it turns the frames of transport/wire into calls
// on a broker.Session, and the session's events into frames.
//
// It chooses how long a peer may take over a frame, and package socket holds it to that. Windows,
// prefetch and permissions are left to the broker, and administration to the HTTP API, whose
// routes a request frame calls. A client numbers its own requests, keeps its own streams and
// sends a transaction in one frame, so none of those has any state here.
//
// We turned down pausing a producer by leaving its socket unread: its acks and heartbeats
// would wait behind the publish. The reader here never waits for room in a queue.
package tcp
