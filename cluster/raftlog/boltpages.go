package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// Bolt walks its pages when it opens a file, on a goroutine of its own, and a bad one ends the
// process. So they are walked here first. Its numbers are in the machine's byte order.
const (
	pageHeaderBytes  = 16 // id, kind, count of elements, count of further pages
	elementBytes     = 16
	bucketBytes      = 16 // root page, or 0 if it follows inline; sequence
	metaSummedBytes  = 56
	branchPage       = 0x01
	leafPage         = 0x02
	metaPage         = 0x04
	freelistPage     = 0x10
	elementIsABucket = 0x01
	countFollows     = math.MaxUint16
)

var native = binary.NativeEndian

// boltMeta is one of the two pages that commits write in turn.
type boltMeta struct{ pageBytes, root, freelist, pages, transaction uint64 }

// readBoltMeta returns the newest sound meta page. If the other is not sound, Bolt may have gone
// back by one commit, which it does without a word.
func readBoltMeta(file *os.File) (newest boltMeta, torn bool, err error) {
	for id, offset := uint64(0), int64(0); id < 2; id++ {
		page := make([]byte, pageHeaderBytes+metaSummedBytes+8)
		_, readErr := file.ReadAt(page, offset)
		fields, sum := page[pageHeaderBytes:], fnv.New64a()
		sum.Write(fields[:metaSummedBytes])
		offset = int64(os.Getpagesize())
		if readErr != nil || sum.Sum64() != native.Uint64(fields[metaSummedBytes:]) {
			torn = true
			continue
		}
		torn = torn || native.Uint64(page) != id || native.Uint16(page[8:]) != metaPage
		meta := boltMeta{
			pageBytes: uint64(native.Uint32(fields[8:])), root: native.Uint64(fields[16:]),
			freelist: native.Uint64(fields[32:]), pages: native.Uint64(fields[40:]), transaction: native.Uint64(fields[48:]),
		}
		if offset = int64(meta.pageBytes); meta.transaction >= newest.transaction {
			newest = meta
		}
	}
	if newest.pages == 0 {
		return newest, torn, errors.New("neither of its meta pages is sound")
	}
	info, err := file.Stat()
	if err == nil && uint64(info.Size()) < newest.pages*newest.pageBytes {
		err = errors.New("it is cut short")
	}
	return newest, torn, err
}

// checkBolt reads the meta pages of a file that nobody is writing and, if deep, every page in use.
func checkBolt(path string, deep bool) (torn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, datadir.Blame(err)
	}
	defer file.Close()
	meta, torn, err := readBoltMeta(file)
	if err == nil && deep {
		pages := boltPages{file, meta, map[uint64]bool{0: true, 1: true}}
		// Whatever points outside its page panics.
		err = guarded(func() error { return errors.Join(pages.checkTree(meta.root, nil, nil), pages.checkFreelist()) })
	}
	if err != nil {
		return torn, datadir.Blame(fmt.Errorf("%s: %w", path, err))
	}
	return torn, nil
}

type boltPages struct {
	file *os.File
	meta boltMeta
	seen map[uint64]bool
}

func (p boltPages) claim(id uint64) error {
	if id >= p.meta.pages || p.seen[id] {
		return fmt.Errorf("page %d is used twice, or is past the end", id)
	}
	p.seen[id] = true
	return nil
}

func (p boltPages) read(id uint64) ([]byte, error) {
	header, offset := make([]byte, pageHeaderBytes), int64(id*p.meta.pageBytes)
	if _, err := p.file.ReadAt(header, offset); err != nil || native.Uint64(header) != id {
		return nil, errors.Join(fmt.Errorf("page %d is not in its place", id), err)
	}
	count := 1 + uint64(native.Uint32(header[12:]))
	for i := range count {
		if err := p.claim(id + i); err != nil {
			return nil, err
		}
	}
	page := make([]byte, count*p.meta.pageBytes)
	_, err := p.file.ReadAt(page, offset)
	return page, err
}

// checkTree checks the page with the given id, whose keys must be from low and below high.
func (p boltPages) checkTree(id uint64, low, high []byte) error {
	page, err := p.read(id)
	if err != nil {
		return err
	}
	return p.checkElements(page, low, high)
}

func (p boltPages) checkElements(page, low, high []byte) (err error) {
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) {
		return errors.New("a page is of no known kind")
	}
	element := func(i int) (fields, key, rest []byte) {
		fields = page[pageHeaderBytes+i*elementBytes:]
		place := fields // of the key, and its length
		if kind == leafPage {
			place = fields[4:]
		}
		rest = fields[native.Uint32(place):]
		return fields, rest[:native.Uint32(place[4:])], rest[native.Uint32(place[4:]):]
	}
	for i := 0; i < count && err == nil; i++ {
		fields, key, rest := element(i)
		next := high
		if i+1 < count {
			_, next, _ = element(i + 1)
		}
		switch {
		case len(key) == 0 || bytes.Compare(key, low) < 0 || next != nil && bytes.Compare(key, next) >= 0:
			err = errors.New("its keys are out of order")
		case kind == branchPage:
			err = p.checkTree(native.Uint64(fields[8:]), key, next)
		default:
			err = p.checkValue(native.Uint32(fields), rest[:native.Uint32(fields[12:])])
		}
	}
	return err
}

func (p boltPages) checkValue(flags uint32, value []byte) error {
	switch {
	case flags == 0:
		return nil
	case flags != elementIsABucket:
		return errors.New("a value is of no known kind")
	case native.Uint64(value) == 0:
		return p.checkElements(value[bucketBytes:len(value):len(value)], nil, nil)
	}
	return p.checkTree(native.Uint64(value), nil, nil)
}

// checkFreelist follows checkTree, so that a page that is both free and in use is noticed.
func (p boltPages) checkFreelist() error {
	if p.meta.freelist == math.MaxUint64 {
		return nil
	}
	page, err := p.read(p.meta.freelist)
	if err != nil {
		return err
	}
	if native.Uint16(page[8:]) != freelistPage {
		return errors.New("its list of free pages is missing")
	}
	ids, count := page[pageHeaderBytes:], uint64(native.Uint16(page[10:]))
	if count == countFollows {
		ids, count = ids[8:], native.Uint64(ids)
	}
	for i := uint64(0); i < count && err == nil; i++ {
		err = p.claim(native.Uint64(ids[8*i:]))
	}
	return err
}
