//go:build !faults

package defence

// Without reports whether a defence is switched off.
func Without(Defence) bool { return false }
