// Package chaos breaks a cluster of real processes while clients use it, and checks what the
// clients saw against the guarantees. Its tests need the "faults" build tag.
//
// The seed fixes which faults strike, where and for how long. It cannot fix how the processes
// interleave, so a failure is explained from its history and logs, not replayed. test/sim tries far
// more faults, on fake time. This harness is for what only real processes, sockets and files show.
package chaos
