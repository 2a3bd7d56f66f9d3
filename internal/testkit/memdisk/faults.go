package memdisk

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// totalBytes is the size that a disk claims.
const totalBytes = 64 << 30

// Fork returns the disk as the next process would find it, with what is not synced still at risk. The
// process that had d may go on using it, to no effect. d has room from then on, so that it can end.
func (d *Disk) Fork() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	c := copies{}
	next := &Disk{root: c.of(d.root), capacity: d.capacity}
	for _, u := range d.journal {
		twin := make(undo, len(u))
		for i, e := range u {
			twin[i] = entry{c.of(e.dir), e.name, c.of(e.inode)}
		}
		next.journal = append(next.journal, twin)
	}
	d.capacity = 0
	return next
}

// Loss is what a power cut took.
type Loss struct {
	// Lost counts the files that lost all their unsynced writes, and Torn those that lost a part.
	Lost, Torn int
	// Names counts the changes to directories that were undone.
	Names int
}

// CutPower loses some of what is not synced. Unless it may tear, each file is as at its last sync.
func (d *Disk) CutPower(random *rand.Rand, mayTear bool) (loss Loss) {
	d.mu.Lock()
	defer d.mu.Unlock()
	odds := random.Float64()
	loss.Names = d.journal.lose(func() bool { return random.Float64() < odds })
	d.root.walk("/", func(_ string, n *inode) {
		reverted, length, whole := 0, len(n.data), !mayTear || random.IntN(4) == 0
		for _, at := range slices.Sorted(maps.Keys(n.dirty)) {
			if whole || random.Float64() < odds {
				n.revert(at)
				reverted++
			}
		}
		if whole {
			n.data = n.data[:n.synced]
		} else if random.IntN(2) == 0 {
			n.data = n.data[:n.synced+random.IntN(length-n.synced+1)]
		}
		if whole && reverted > 0 {
			loss.Lost++
		} else if reverted > 0 || len(n.data) < length {
			loss.Torn++
		}
		n.sync()
	})
	return loss
}

// SyncNames makes every change to a directory safe, as a kernel does in time.
func (d *Disk) SyncNames() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.journal = nil
}

// Files lists the paths of the files that hold anything, in order.
func (d *Disk) Files() []string { return d.paths(func(n *inode) bool { return len(n.data) > 0 }) }

// Spoilt lists the paths of the files that Spoil has changed.
func (d *Disk) Spoilt() []string { return d.paths(func(n *inode) bool { return n.spoilt.Load() }) }

func (d *Disk) paths(wanted func(*inode) bool) (names []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.root.walk("/", func(name string, n *inode) {
		if wanted(n) {
			names = append(names, name)
		}
	})
	return names
}

// Spoil replaces the bytes of a file, under all its names and for those who have it open. It reports
// whether that changed anything.
func (d *Disk) Spoil(name string, harm func([]byte) []byte) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	n := d.find(name)
	if n == nil || len(n.data) == 0 {
		return false
	}
	spoilt := harm(bytes.Clone(n.data))
	if bytes.Equal(spoilt, n.data) {
		return false
	}
	n.data = spoilt
	n.spoilt.Store(true)
	n.sync()
	return true
}

// Lose takes a name away for good, and reports whether it was there.
func (d *Disk) Lose(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, _ := d.locate(name)
	if e.inode != nil {
		d.journal.sync(e.dir)
		e.with(nil).set()
	}
	return e.inode != nil
}

// Fill leaves the disk only so many bytes free, as another user of it would.
func (d *Disk) Fill(free int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = max(d.used()+free, 1)
}

// MakeRoom undoes Fill.
func (d *Disk) MakeRoom() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = 0
}

// GetDiskUsage implements vfs.FS.
func (d *Disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	free := uint64(d.free())
	return vfs.DiskUsage{AvailBytes: free, UsedBytes: totalBytes - free, TotalBytes: totalBytes}, nil
}

func (d *Disk) free() int64 {
	if d.capacity == 0 {
		return totalBytes
	}
	return max(d.capacity-d.used(), 0)
}

func (d *Disk) used() (bytes int64) {
	seen := map[*inode]bool{}
	d.root.walk("/", func(_ string, n *inode) {
		if !seen[n] {
			seen[n], bytes = true, bytes+int64(len(n.data))
		}
	})
	return bytes
}
