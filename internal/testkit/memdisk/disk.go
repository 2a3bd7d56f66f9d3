package memdisk

import (
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Op is a kind of operation.
type Op int

// The operations.
const (
	Write Op = iota
	Sync
	// Name makes, moves or removes a name.
	Name
	// ReadSpoilt reads a file that [Disk.Spoil] has changed.
	ReadSpoilt
)

// Disk is a file system. Its locks exclude nobody, as each process has a [Disk.Fork] of its own.
type Disk struct {
	// Before, if set, is called ahead of each Op, with nothing locked, so it may wait or call Fork.
	Before func(op Op, path string)

	mu      sync.Mutex
	root    *inode
	journal journal
	// capacity is 0 for a disk that never fills.
	capacity int64
}

var _ vfs.FS = (*Disk)(nil)

// New returns an empty disk.
func New() *Disk { return &Disk{root: newDir()} }

func (d *Disk) announce(op Op, name string) {
	if d.Before != nil {
		d.Before(op, name)
	}
}

// change runs an operation under the lock.
func (d *Disk) change(op Op, name string, do func() error) error {
	d.announce(op, name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := do(); err != nil {
		return &fs.PathError{Op: "change", Path: name, Err: err}
	}
	return nil
}

// find returns nil if there is nothing at name.
func (d *Disk) find(name string) *inode {
	n := d.root
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if n != nil && part != "" && part != "." {
			n = n.entries[part]
		}
	}
	return n
}

// locate returns the place of name in its directory, whether or not anything is there.
func (d *Disk) locate(name string) (entry, error) {
	dir := d.find(path.Dir(path.Clean(name)))
	switch {
	case dir == nil:
		return entry{}, syscall.ENOENT
	case !dir.isDir():
		return entry{}, syscall.ENOTDIR
	}
	return entry{dir, path.Base(name), dir.entries[path.Base(name)]}, nil
}

// at changes the name's entry, if its directory exists.
func (d *Disk) at(name string, do func(entry) error) error {
	return d.change(Name, name, func() error {
		e, err := d.locate(name)
		if err != nil {
			return err
		}
		return do(e)
	})
}

// Create implements vfs.FS.
func (d *Disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	created := new(inode)
	err := d.at(name, func(e entry) error {
		if e.inode.isDir() {
			return syscall.EISDIR
		}
		d.journal.apply(e.with(created))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &file{disk: d, inode: created, name: name}, nil
}

// Open implements vfs.FS.
func (d *Disk) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.find(name); n != nil {
		return &file{disk: d, inode: n, name: name}, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
}

// OpenDir implements vfs.FS.
func (d *Disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

// OpenReadWrite implements vfs.FS.
func (d *Disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	if f, err := d.Open(name); err == nil {
		return f, nil
	}
	return d.Create(name, category)
}

// ReuseForWrite implements vfs.FS.
func (d *Disk) ReuseForWrite(from, to string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.Rename(from, to); err != nil {
		return nil, err
	}
	return d.Open(to)
}

// Lock implements vfs.FS.
func (d *Disk) Lock(name string) (io.Closer, error) {
	return d.OpenReadWrite(name, vfs.WriteCategoryUnspecified)
}

// Link implements vfs.FS.
func (d *Disk) Link(from, to string) error {
	return d.at(to, func(e entry) error {
		switch source := d.find(from); {
		case source == nil:
			return syscall.ENOENT
		case e.inode != nil:
			return syscall.EEXIST
		default:
			d.journal.apply(e.with(source))
			return nil
		}
	})
}

// Rename implements vfs.FS.
func (d *Disk) Rename(from, to string) error {
	return d.at(to, func(e entry) error {
		switch source, _ := d.locate(from); {
		case source.inode == nil:
			return syscall.ENOENT
		case e.inode.isDir(): // as os.Rename has it
			return syscall.EEXIST
		default:
			d.journal.apply(source.with(nil), e.with(source.inode))
			return nil
		}
	})
}

// Remove implements vfs.FS.
func (d *Disk) Remove(name string) error {
	return d.at(name, func(e entry) error {
		switch {
		case e.inode == nil:
			return syscall.ENOENT
		case len(e.inode.entries) > 0:
			return syscall.ENOTEMPTY
		}
		d.journal.apply(e.with(nil))
		return nil
	})
}

// RemoveAll removes one name at a time, so that a crash can leave some.
func (d *Disk) RemoveAll(name string) error {
	children, _ := d.List(name) // a file has none
	for _, child := range children {
		if err := d.RemoveAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	if err := d.Remove(name); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(name string, mode os.FileMode) error {
	if info, err := d.Stat(name); err == nil && info.IsDir() {
		return nil
	}
	if err := d.MkdirAll(path.Dir(name), mode); err != nil {
		return err
	}
	return d.at(name, func(e entry) error {
		if e.inode == nil {
			d.journal.apply(e.with(newDir()))
		} else if !e.inode.isDir() {
			return syscall.ENOTDIR
		}
		return nil
	})
}

// List implements vfs.FS.
func (d *Disk) List(name string) ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch dir := d.find(name); {
	case dir == nil:
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
	case !dir.isDir():
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	default:
		return slices.Sorted(maps.Keys(dir.entries)), nil
	}
}

// Stat implements vfs.FS.
func (d *Disk) Stat(name string) (vfs.FileInfo, error) {
	f, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	return f.Stat()
}

// PathBase implements vfs.FS.
func (*Disk) PathBase(name string) string { return path.Base(name) }

// PathJoin implements vfs.FS.
func (*Disk) PathJoin(parts ...string) string { return path.Join(parts...) }

// PathDir implements vfs.FS.
func (*Disk) PathDir(name string) string { return path.Dir(name) }

// Unwrap implements vfs.FS.
func (*Disk) Unwrap() vfs.FS { return nil }
