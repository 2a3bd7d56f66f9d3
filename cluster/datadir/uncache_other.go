//go:build !linux

package datadir

// Uncache has no equivalent outside Linux. There a read may be answered from memory.
func Uncache(string) {}
