// Package sluicetest runs a real Sluice cluster inside a test: three nodes by default, on free
// loopback ports, with their logs on disk in a temporary directory.
//
//	func TestSignupSendsAnEmail(t *testing.T) {
//		cluster := sluicetest.New(t)
//		c := cluster.Dial()
//		...
//		cluster.Leader().Kill() // and see what your code does about it
//	}
//
// The nodes are the ones that `sluice serve` runs. A fake broker was turned down: limits,
// redelivery and failover are what such a test is for, and what a fake gets wrong.
//
// With [InMemory] the same cluster runs inside synctest.Test, where waiting takes no real time.
//
// Methods fail the test instead of returning errors, so call them from the test's goroutine.
// In a cluster from [Start], which has no test, they panic.
package sluicetest
