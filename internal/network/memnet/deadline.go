package memnet

import (
	"sync"
	"time"
)

// deadline is when a socket's reads or writes begin to fail. The zero value means never.
type deadline struct{ at time.Time }

func (d *deadline) passed() bool { return !d.at.IsZero() && !time.Now().Before(d.at) }

// set moves the deadline, also for those who already wait on changed.
func (d *deadline) set(at time.Time, changed *sync.Cond) {
	changed.L.Lock()
	defer changed.L.Unlock()
	d.at = at
	changed.Broadcast()
}

// wait is changed.Wait, which also returns at the deadline.
func (d *deadline) wait(changed *sync.Cond) {
	if !d.at.IsZero() {
		timer := time.AfterFunc(time.Until(d.at), func() {
			changed.L.Lock()
			defer changed.L.Unlock()
			changed.Broadcast()
		})
		defer timer.Stop()
	}
	changed.Wait()
}
