// Package flow tests limits, flow control and consumers from the outside: real nodes, the Go
// client, and raw frames where a client has to misbehave.
//
//	go test ./test/flow                # scaled down
//	go test ./test/flow -full          # at full size
//	go test ./test/flow -tags mount    # also on a full disk; needs the right to mount a tmpfs
//
// Memory, disk and speed are measured in test/footprint. We turned down deadlines on the real clock
// as assertions: a test of how long something takes runs on fake time, as most do.
package flow
