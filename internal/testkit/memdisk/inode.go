package memdisk

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"sync/atomic"
)

// SectorBytes is the most that a disk writes whole or not at all.
const SectorBytes = 512

// inode is a file or a directory.
type inode struct {
	// entries is nil in a file.
	entries map[string]*inode

	data []byte
	// synced is the length at the last sync. dirty has, by offset, each sector that was written since, as it was then.
	synced int
	dirty  map[int][]byte
	// spoilt says that it was changed behind its user's back.
	spoilt atomic.Bool
}

func newDir() *inode { return &inode{entries: map[string]*inode{}} }

func (n *inode) isDir() bool { return n != nil && n.entries != nil }

func (n *inode) write(p []byte, offset int) {
	if n.dirty == nil {
		n.dirty = map[int][]byte{}
	}
	end := offset + len(p)
	for at := offset - offset%SectorBytes; at < end; at += SectorBytes {
		if _, known := n.dirty[at]; !known {
			n.dirty[at] = bytes.Clone(n.data[min(at, n.synced):min(at+SectorBytes, n.synced)])
		}
	}
	n.data = append(n.data, make([]byte, max(end-len(n.data), 0))...)
	copy(n.data[offset:], p)
}

func (n *inode) sync() { n.synced, n.dirty = len(n.data), nil }

// revert takes a dirty sector back to the last sync.
func (n *inode) revert(at int) {
	sector := n.data[at:min(at+SectorBytes, len(n.data))]
	clear(sector[copy(sector, n.dirty[at]):])
}

// walk visits all that is at or under name, in order. A file with several names is visited for each.
func (n *inode) walk(name string, visit func(string, *inode)) {
	visit(name, n)
	for _, child := range slices.Sorted(maps.Keys(n.entries)) {
		n.entries[child].walk(path.Join(name, child), visit)
	}
}

// copies maps inodes to their copies, so that hard links stay links.
type copies map[*inode]*inode

func (c copies) of(n *inode) *inode {
	if n == nil || c[n] != nil {
		return c[n]
	}
	twin := &inode{entries: maps.Clone(n.entries), data: bytes.Clone(n.data), synced: n.synced, dirty: maps.Clone(n.dirty)}
	twin.spoilt.Store(n.spoilt.Load())
	c[n] = twin
	for name, child := range n.entries {
		twin.entries[name] = c.of(child)
	}
	return twin
}
