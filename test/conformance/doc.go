// Package conformance runs the same scenarios on every client of the native protocol, against real nodes.
//
// Each client sits in a driver: a process in testdata that uses only the client's public API, and judges nothing.
// Without build tags only the Go driver runs. The tag sdk adds Java, and Python both blocking and with asyncio. It
// needs a JDK, Maven, and python3 with its venv module. To run one scenario on one client:
//
//	go test -tags sdk ./test/conformance -run Conformance/recall/java
//
// That tag also installs the clients, with the very commands in docs/java.md and docs/python.md.
//
// We turned down a suite in each language: three copies of a scenario drift apart, and each needs its own cluster.
//
// # The drivers' protocol
//
// A driver reads commands and writes events, one a line, until its input ends. Fields are form-encoded.
//
//	7 publish client=1&queue=jobs&body=hello
//	7 ok id=42
//
// The number names the command, its events, and the client, consumer or permit that it makes. Its answer is ok, or
// error with code, message, limit and retry_after_ms. An error that has no stable code has the code "timeout" if it
// is the language's own, and otherwise "other".
//
// Commands run side by side, except that those with the same field "on" run there in order: on a client's own thread,
// or inside a handler.
//
//	connect  servers user password ca give_up_ms    Later events: blocked, with queue, code and limit
//	close    client
//	publish  client MESSAGE timeout_ms              Gives id. It is withdrawn at the timeout
//	send     client MESSAGE count                   Publishes without waiting, and gives id once all are confirmed
//	commit   client queue... body... ack            A transaction. With ack it includes the handler's message
//	consume  client queue concurrency skip          Acks the first few unseen. Answers when the consumer has ended
//	stop     consumer
//	return   verdict reason delay_ms                Ends a handler: done, fail, throw, hopeless, snooze, snooze_key, release
//	acquire  client quota key n wait_ms             Only tries without wait_ms, and then gives remaining
//	hold     client quota key n wait_ms reserve     It takes timeout_ms too. Later event: lost
//	release  permit failed
//	settle   permit used
//
// MESSAGE is queue, body, key, header.NAME, priority, delay_ms, ttl_ms, dedup_id and fail_when_full. With traceparent
// and tracestate, a publish or a commit is made in that trace context. For each message a consumer has the event
// message, with handler, id, queue, body, key, header.NAME, priority, expires, attempt, redelivered, origin, reason and
// failures. A flag is 1 or absent.
package conformance
