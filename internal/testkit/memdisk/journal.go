package memdisk

import "slices"

// maxUnsynced bounds the journal. Older changes are safe, as a kernel's own write-back makes them.
const maxUnsynced = 128

// entry is a name in a directory, and what it stands for: nil if the name is free.
type entry struct {
	dir   *inode
	name  string
	inode *inode
}

func (e entry) with(n *inode) entry { return entry{e.dir, e.name, n} }

// set puts the entry in its directory, and returns the one that was there.
func (e entry) set() entry {
	old := e.with(e.dir.entries[e.name])
	if delete(e.dir.entries, e.name); e.inode != nil {
		e.dir.entries[e.name] = e.inode
	}
	return old
}

// undo is the entries that one change replaced.
type undo []entry

// spreads reports whether the change touches any of the directories, and then adds all that it touches.
func (u undo) spreads(dirs map[*inode]bool) bool {
	if !slices.ContainsFunc(u, func(e entry) bool { return dirs[e.dir] }) {
		return false
	}
	for _, e := range u {
		dirs[e.dir] = true
	}
	return true
}

// journal has the changes of names that are not yet safe, the oldest first.
type journal []undo

func (j *journal) apply(entries ...entry) {
	for i, e := range entries {
		entries[i] = e.set()
	}
	*j = append((*j)[max(len(*j)+1-maxUnsynced, 0):], entries)
}

// sync makes a directory's changes safe. A rename takes with it the earlier changes of its other directory.
func (j *journal) sync(dir *inode) {
	dirs := map[*inode]bool{dir: true}
	for i, u := range slices.Backward(*j) {
		if u.spreads(dirs) {
			*j = slices.Delete(*j, i, i+1)
		}
	}
}

// lose undoes the changes that are chosen, and all later ones in their directories. The rest are then safe.
func (j *journal) lose(chosen func() bool) (count int) {
	var lost journal
	dirs := map[*inode]bool{}
	for _, u := range *j {
		if chosen() {
			dirs[u[0].dir] = true
		}
		if u.spreads(dirs) {
			lost = append(lost, u)
		}
	}
	for _, u := range slices.Backward(lost) {
		for _, e := range slices.Backward(u) {
			e.set()
		}
	}
	*j = nil
	return len(lost)
}
