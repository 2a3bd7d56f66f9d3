//go:build !linux

package disk

// Uncache has no equivalent outside Linux. There a read may be answered from memory.
func (FS) Uncache(string) {}
