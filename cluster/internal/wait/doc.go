// Package wait holds the few ways in which a node's goroutines wait for each other.
//
// What is waited for is the caller's affair. sync.Cond was turned down, as it takes no context, and
// sync.Mutex for anything slow, as testing/synctest cannot move time on while a goroutine waits for one.
package wait
