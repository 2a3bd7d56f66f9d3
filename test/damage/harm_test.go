//go:build faults

package damage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
)

const sectorBytes = 512

// harm is a way to damage a file.
type harm string

const (
	flipStart  harm = "flip-start"
	flipMiddle harm = "flip-middle"
	flipEnd    harm = "flip-end"
	zeroSector harm = "zero-sector"
	truncate   harm = "truncate"
	remove     harm = "delete"
)

var harms = []harm{flipStart, flipMiddle, flipEnd, zeroSector, truncate, remove}

func (k kind) harms() []harm {
	if k.inUse == nil {
		return []harm{remove}
	}
	return harms
}

// wound is damage that was done.
type wound struct {
	dir, path string
	kind      kind
	harm      harm
	file      os.FileInfo
	// left is what the harm put at offset, or nothing if it cut the file there.
	offset int
	left   []byte
	// idle says that the file decodes as it did before.
	idle bool
	// survivors are the files of its kind that a deletion left.
	survivors []string
}

func (w wound) String() string {
	return fmt.Sprintf("%s of %s at byte %d of %d", w.harm, w.path, w.offset, w.file.Size())
}

// inflict damages a file in place, as a disk would, so that open handles and hard links see it.
func (h harm) inflict(dir string, k kind, bit int) (w wound, err error) {
	path, err := k.find(dir)
	if err != nil {
		return w, err
	}
	w = wound{dir: dir, path: path, kind: k, harm: h}
	if w.file, err = os.Stat(path); err != nil {
		return w, err
	}
	if h == remove {
		if k.inUse == nil && !w.file.IsDir() && w.file.Size() > 0 {
			return w, fmt.Errorf("%s has bytes, which the matrix does not damage", path)
		}
		err = os.RemoveAll(path)
		w.survivors = matching(dir, k.pattern)
		return w, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return w, err
	}
	extents, err := k.inUse(content)
	used := lengthOf(extents)
	if err != nil || used == 0 {
		return w, errors.Join(fmt.Errorf("found no bytes in use in %s", path), err)
	}
	switch w.offset = offsetOf(extents, used/2); h {
	case truncate:
		return w, os.Truncate(path, int64(w.offset))
	case zeroSector:
		w.offset -= w.offset % sectorBytes
		for len(withoutZeros(content[w.offset:min(w.offset+sectorBytes, len(content))])) == 0 {
			w.offset -= sectorBytes
		}
		w.left = make([]byte, min(sectorBytes, len(content)-w.offset))
	case flipStart:
		w.offset = offsetOf(extents, 0)
	case flipEnd:
		w.offset = offsetOf(extents, used-1)
	}
	if w.left == nil {
		w.left = []byte{content[w.offset] ^ 1<<bit}
		w.idle = h == flipEnd && k.meaning != nil && k.meaning(content) == k.meaning(slices.Concat(content[:w.offset], w.left, content[w.offset+1:]))
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return w, err
	}
	_, err = file.WriteAt(w.left, int64(w.offset))
	return w, errors.Join(err, file.Sync(), file.Close())
}

// remains reports whether the damage is still on the disk.
func (w wound) remains() bool {
	if w.harm == remove {
		return slices.Equal(matching(w.dir, w.kind.pattern), w.survivors)
	}
	now, err := os.Stat(w.path)
	if err != nil || !os.SameFile(now, w.file) {
		return false
	}
	content, _ := os.ReadFile(w.path) // a file that has just gone holds no damage
	if w.harm == truncate {
		return len(content) == w.offset
	}
	return len(content) > w.offset && bytes.HasPrefix(content[w.offset:], w.left)
}

// freed reports whether the node has since moved on from the damaged bytes.
func (w wound) freed() bool {
	content, err := os.ReadFile(w.path)
	return err == nil && w.left != nil && w.kind.freed != nil && w.kind.freed(content, w.offset)
}
