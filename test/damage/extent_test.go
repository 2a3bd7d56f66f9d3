//go:build faults

package damage

import (
	"bytes"
	"errors"
	"os"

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

// boltBytes leaves out the free pages, and the zeros that end the others. It opens a copy, as a
// running node has the file locked.
func boltBytes(content []byte) (extents []extent, err error) {
	file, err := os.CreateTemp("", "bolt")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.Remove(file.Name())) }()
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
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
