package replica

import (
	"sync"

	"github.com/sluicemq/sluice/fsm/store"
)

// sharedDisk lends the open state to those who use it without the replica's lock, and keeps it from
// being closed under them.
type sharedDisk struct {
	mu      sync.Mutex
	changed sync.Cond
	// disk is nil once it is closed.
	disk      *store.Disk
	replacing bool
	users     int
}

func newSharedDisk(disk *store.Disk) *sharedDisk {
	d := &sharedDisk{disk: disk}
	d.changed.L = &d.mu
	return d
}

// use waits out a replacement, and reports false if the disk is closed.
func (d *sharedDisk) use(work func(*store.Disk)) bool {
	disk := d.borrow()
	if disk == nil {
		return false
	}
	defer d.giveBack()
	work(disk)
	return true
}

func (d *sharedDisk) borrow() *store.Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.replacing {
		d.changed.Wait()
	}
	if d.disk != nil {
		d.users++
	}
	return d.disk
}

func (d *sharedDisk) giveBack() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users--; d.users == 0 {
		d.changed.Broadcast()
	}
}

// replace waits until nobody uses the disk, and puts what swap returns in its place. Calls must
// not overlap.
func (d *sharedDisk) replace(swap func(old *store.Disk) (*store.Disk, error)) (err error) {
	d.mu.Lock()
	for d.replacing = true; d.users > 0; {
		d.changed.Wait()
	}
	disk := d.disk
	d.mu.Unlock()
	if disk != nil {
		disk, err = swap(disk)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.disk, d.replacing = disk, false
	d.changed.Broadcast()
	return err
}

func (d *sharedDisk) close() error {
	return d.replace(func(old *store.Disk) (*store.Disk, error) { return nil, old.Close() })
}
