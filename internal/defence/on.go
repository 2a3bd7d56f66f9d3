//go:build faults

package defence

import (
	"slices"
	"sync/atomic"
)

var switchedOff atomic.Pointer[[]Defence]

// SwitchOff switches these defences off, and all others on, in the whole process.
func SwitchOff(defences ...Defence) { switchedOff.Store(&defences) }

// Without reports whether a defence is switched off.
func Without(defence Defence) bool {
	off := switchedOff.Load()
	return off != nil && slices.Contains(*off, defence)
}
