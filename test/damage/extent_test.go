//go:build faults

package damage

import (
	"bytes"
	"errors"
	"os"
	"slices"

	"go.etcd.io/bbolt"
)

// extent is a run of bytes in a file.
type extent struct{ start, length int }

// offsetOf turns a count of bytes in use into a place in the file.
func offsetOf(extents []extent, count int) int {
	for _, e := range extents {
		if count < e.length {
			return e.start + count
		}
		count -= e.length
	}
	panic("past the bytes in use")
}

func lengthOf(extents []extent) (total int) {
	for _, e := range extents {
		total += e.length
	}
	return total
}

func allBytes(content []byte) ([]extent, error) { return []extent{{0, len(content)}}, nil }

func withoutZeros(content []byte) []byte { return bytes.TrimRight(content, "\x00") }

// segmentBytes ends with the last append, and leaves out the marker and the zeros that follow it.
func segmentBytes(content []byte) ([]extent, error) {
	return allBytes(bytes.TrimSuffix(withoutZeros(content), []byte("\xffTHE END")))
}

// withCopy gives Bolt a file of its own, as a running node has the original locked.
func withCopy(content []byte, use func(path string) error) error {
	file, err := os.CreateTemp("", "bolt")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = use(file.Name())
	}
	return errors.Join(err, os.Remove(file.Name()))
}

// boltBytes leaves out the free pages, and the zeros that end the others.
func boltBytes(content []byte) (extents []extent, err error) {
	err = withCopy(content, func(path string) (err error) {
		extents, err = usedPages(path, content)
		return err
	})
	return extents, err
}

func usedPages(path string, content []byte) (extents []extent, err error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		for id, size := 0, db.Info().PageSize; ; id++ {
			page, err := tx.Page(id)
			if page == nil {
				return err
			}
			if page.Type != "free" {
				extents = append(extents, extent{id * size, len(withoutZeros(content[id*size:][:(1+page.OverflowCount)*size]))})
				id += page.OverflowCount
			}
		}
	})
	return extents, err
}

func boltFreed(content []byte, offset int) bool {
	extents, err := boltBytes(content)
	page := offset - offset%os.Getpagesize()
	return err == nil && !slices.ContainsFunc(extents, func(e extent) bool { return e.start <= page && page <= e.start+e.length })
}
