package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
)

// fullBytes bounds the write-back set.
const fullBytes = 12 << 20

// Store is the write-back set over one Disk.
type Store struct {
	disk   *Disk
	parts  []part
	sums   []func() uint32
	scales []scale
	bodies *Bodies
	// weight estimates the memory that the next write-back will free.
	weight int
	// lastWritten is the bytes of the records in the last write-back, from which the next is sized.
	lastWritten int
	fetched     fetched
	// lacked says, by prefix, that the last record asked for was not on disk. The next is then likely not to be.
	lacked [256]bool
	// touches counts the uses of records for changing them.
	touches int

	coder codec.Coder
	key   []byte
	value []byte
}

// A part is a table or a timeline.
type part interface {
	addTo(*pebble.Batch)
	// written drops what the disk now holds.
	written()
}

// New starts an empty write-back set over disk.
func New(disk *Disk) *Store { return &Store{disk: disk} }

// Retain records that the write-back set keeps n more bytes alive.
func (s *Store) Retain(n int) { s.weight += n }

// Full reports whether the changes have outgrown their share of memory.
func (s *Store) Full() bool { return s.weight >= fullBytes }

// Weight estimates the memory that WriteBack would free.
func (s *Store) Weight() int { return s.weight }

// Hash digests the whole state. Replicas at the same index agree on it.
func (s *Store) Hash() (string, error) {
	if err := s.WriteBack(); err != nil {
		return "", err
	}
	digest := sha256.New()
	s.disk.scan(nil, nil, func(key, value []byte) bool {
		for _, field := range [][]byte{key, value} {
			digest.Write(binary.AppendUvarint(nil, uint64(len(field))))
			digest.Write(field)
		}
		return true
	})
	return hex.EncodeToString(digest.Sum(nil)), nil
}

// get lends the stored value to use, and reports whether there was one.
func (s *Store) get(key []byte, use func(value []byte)) bool {
	if s.fetched.only {
		return s.fetched.get(key, use)
	}
	if bytes.Equal(key, s.fetched.absent) {
		return false
	}
	read := s.disk.get
	if s.lacked[key[0]] {
		read = s.disk.lookUp
	}
	found := read(key, use)
	if s.lacked[key[0]] = !found; !found {
		s.fetched.absent = append(s.fetched.absent[:0], key...)
	}
	return found
}

// keys returns the first stored keys from lower up to upper, up to limit of them.
func (s *Store) keys(lower, upper []byte, limit int) (keys []string) {
	if s.fetched.only {
		return s.fetched.keys(span{string(lower), string(upper), limit})
	}
	s.disk.scan(lower, upper, func(key, _ []byte) bool {
		keys = append(keys, string(key))
		return len(keys) < limit
	})
	return keys
}

// set writes a record after the byte that gives its version.
func (s *Store) set(batch *pebble.Batch, key []byte, r codec.Record) {
	var level codec.Level
	s.value, level = s.coder.Append(append(s.value[:0], 0), r)
	s.value[0] = level.Version()
	s.disk.check(batch.Set(key, s.value, nil))
}

// decode fills r, which must not keep byte slices of the lent value.
func (s *Store) decode(value []byte, r codec.Record) {
	level, data := s.disk.unwrap(value)
	s.disk.check(s.coder.Decode(level, data, r))
}

// TakeTouches counts how often a record was taken for changing since the last call. It does not
// depend on when records are written back.
func (s *Store) TakeTouches() (n int) {
	n, s.touches = s.touches, 0
	return n
}

// scanAll lends each stored record of one kind to visit.
func (s *Store) scanAll(prefix Prefix, visit func(key, value []byte)) {
	s.disk.scan([]byte{byte(prefix)}, []byte{byte(prefix) + 1}, func(key, value []byte) bool {
		visit(key, value)
		return true
	})
}
