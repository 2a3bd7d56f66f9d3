package raftlog

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A seal, kept in an entry's Extensions, says where its data is and holds its checksum.
const (
	inLog     = 1
	inFile    = 2
	sealBytes = 1 + crc32.Size
)

func sealOf(entry *raft.Log, place byte) []byte {
	header := make([]byte, 0, 18)
	header = binary.BigEndian.AppendUint64(header, entry.Index)
	header = binary.BigEndian.AppendUint64(header, entry.Term)
	header = append(header, byte(entry.Type), place)
	sum := crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, entry.Data)
	return binary.BigEndian.AppendUint32(append(header[:0], place), sum)
}

// entrySource gives entries as they were stored, with their seals.
type entrySource interface {
	GetLog(index uint64, entry *raft.Log) error
}

// readEntry reads an entry and checks its seal.
func readEntry(source entrySource, large largeEntries, index uint64, entry *raft.Log) error {
	*entry = raft.Log{} // Bolt's decoder would write into the slices it finds
	err := guarded(func() error { return source.GetLog(index, entry) })
	if err != nil {
		return err
	}
	seal := entry.Extensions
	if len(seal) != sealBytes {
		return errors.New("it has no checksum")
	}
	if seal[0] == inFile {
		if entry.Data, err = large.read(index); err != nil {
			return err
		}
	}
	if entry.Index != index || !slices.Equal(seal, sealOf(entry, seal[0])) {
		return errors.New("its checksum does not match")
	}
	entry.Extensions = nil
	return nil
}
