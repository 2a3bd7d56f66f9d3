package raftlog

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"path/filepath"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/disk"
)

// Salvage yields the entries of a closed log, from an index until one is missing or damaged. It
// trusts nothing but their own checksums, and writes nothing.
func Salvage(config Config, from uint64) iter.Seq[*raft.Log] {
	return func(yield func(*raft.Log) bool) {
		var source entrySource = &looseSegments{config.Files, segmentFiles(config)}
		if config.Kind == Bolt {
			bolt, err := readBolt(config.Dir)
			if err != nil {
				return
			}
			defer bolt.Close()
			source = bolt
		}
		// A term that falls is of a tail that was cut off, and that its segment still holds.
		for index, term := from, uint64(0); index > 0; index++ {
			entry := new(raft.Log)
			if readEntry(source, config.large(), index, entry) != nil || entry.Term < term || !yield(entry) {
				return
			}
			term = entry.Term
		}
	}
}

// Reached returns the last entry that a closed log is known to have held, or 0.
func Reached(config Config) uint64 {
	marked, _ := readMark(config)
	return marked.Index
}

// KindIn says which store made the files in dir.
func KindIn(files disk.FS, dir string) string {
	if files.Native() && !files.Exists(walDir(dir)) {
		return Bolt
	}
	return WAL
}

type segmentFile struct {
	path     string
	base, id uint64
	entries  map[uint64]raft.Log // nil until it is read
}

// segmentFiles lists the segments of a log by their names, newest first.
func segmentFiles(config Config) (files []segmentFile) {
	dir := walDir(config.Dir)
	found, _ := config.Files.List(dir) // what cannot be listed cannot be saved
	for _, name := range found {
		file := segmentFile{path: filepath.Join(dir, name)}
		if _, err := fmt.Sscanf(name, "%020d-%016x.wal", &file.base, &file.id); err == nil {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b segmentFile) int { return cmp.Compare(b.id, a.id) })
	return files
}

// looseSegments finds entries in rising order, without raft-wal's list of segments or its frames.
type looseSegments struct {
	disk  disk.FS
	files []segmentFile
}

func (s *looseSegments) GetLog(index uint64, entry *raft.Log) error {
	for i := range s.files {
		file := &s.files[i]
		if file.base > index {
			continue
		}
		if file.entries == nil {
			file.read(s.disk)
		}
		if found, holds := file.entries[index]; holds {
			*entry = found
			clear(s.files[i+1:]) // the older ones are done with
			s.files = s.files[:i+1]
			return nil
		}
	}
	return raft.ErrLogNotFound
}

// read looks for an entry wherever a frame's content could start.
func (f *segmentFile) read(from disk.FS) {
	f.entries = map[uint64]raft.Log{}
	content, _ := from.ReadFile(f.path) // as much as can be read
	for at := int64(segmentHeaderBytes + frameHeaderBytes); at < int64(len(content)); at += frameHeaderBytes {
		if content[at] == 0 { // no entry has the index 0, and the unused end of a segment is zeros
			continue
		}
		entry, length := decodeEntry(content[at:])
		if length == 0 || entry.Index < f.base {
			continue
		}
		if _, seen := f.entries[entry.Index]; !seen {
			f.entries[entry.Index] = entry
			at += padded(length)
		}
	}
}

// decodeEntry reads raft-wal's encoding as far as the seal. The length is 0 if that does not fit.
func decodeEntry(data []byte) (entry raft.Log, length int64) {
	rest := data
	var numbers [4]uint64 // index, term, type, length of the data
	for i := range numbers {
		number, width := binary.Uvarint(rest)
		if width <= 0 {
			return entry, 0
		}
		numbers[i], rest = number, rest[width:]
	}
	size := numbers[3]
	if size >= largeBytes || uint64(len(rest)) <= size+sealBytes || rest[size] != sealBytes {
		return entry, 0
	}
	entry = raft.Log{Index: numbers[0], Term: numbers[1], Type: raft.LogType(numbers[2]), Data: rest[:size], Extensions: rest[size+1:][:sealBytes]}
	if entry.Extensions[0] != inFile && !slices.Equal(entry.Extensions, sealOf(&entry, inLog)) {
		return entry, 0
	}
	return entry, int64(len(data)-len(rest)) + int64(size) + 1 + sealBytes
}
