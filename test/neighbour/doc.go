// Package neighbour measures what one client's worst legal input costs a client of another queue,
// on three real node processes. A row fails if that client waits too long, if a node takes too much
// memory, or if the input itself has the wrong result.
//
//	go test ./test/neighbour -bench . -benchtime 1x -timeout 1h
//	go test ./test/neighbour -bench . -benchtime 1x -shrink 10    # a quick try
//
// It needs Linux. That an entry does a bounded amount of work is checked in fsm, by counting. We
// turned down a neighbour that sends its next message when the last has arrived: a stall of ten
// seconds would then be one slow sample among thousands, and leave the percentiles as they were.
package neighbour
