package raftlog

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/sluicemq/sluice/cluster/datadir"
)

// wipeBytes bounds what is overwritten while appends wait.
const wipeBytes = 8 << 20

// wipeFreePages overwrites the pages that Bolt does not use. It leaves them as they were until it needs them again.
func (b *boltFile) wipeFreePages() error {
	file, err := os.OpenFile(boltPath(b.config.Dir), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	part, zeros := make([]byte, wipeBytes), make([]byte, wipeBytes)
	for offset := int64(0); offset < info.Size(); offset += wipeBytes {
		n, err := file.ReadAt(part, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if bytes.Equal(part[:n], zeros[:n]) {
			continue
		}
		if err := b.write(func() error { return b.wipe(file, offset, zeros[:n]) }); err != nil {
			return datadir.Blame(wrap(file.Name(), err))
		}
	}
	return nil
}

// wipe clears the free pages in one part of the file. Nothing else may be writing.
func (b *boltFile) wipe(file *os.File, offset int64, zeros []byte) error {
	// A read that began before the last write may still be in pages which that freed.
	b.reading.Lock()
	b.reading.Unlock() //nolint:staticcheck // it only waits for those reads

	meta, _, err := readBoltMeta(file)
	if err != nil {
		return err
	}
	used := boltPages{file, meta, map[uint64]bool{0: true, 1: true}}
	if err := used.checkTree(meta.root, nil, nil); err != nil { // the list of free pages is not stored; see openBolt
		return err
	}
	for at, size := int64(0), int64(meta.pageBytes); at+size <= int64(len(zeros)); at += size {
		if used.seen[uint64((offset+at)/size)] {
			continue
		}
		if _, err := file.WriteAt(zeros[:size], offset+at); err != nil {
			return err
		}
	}
	return file.Sync()
}
