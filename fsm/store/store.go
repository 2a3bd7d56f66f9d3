package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
)

// recordVersion leads every stored value.
const recordVersion = 1

// Prefix is the first byte of the keys of one kind of record.
type Prefix byte

// Store is the write-back set over one Disk.
type Store struct {
	disk  *Disk
	parts []part
	sums  []func() uint32
	// bodies is among the parts, and is nearly all of a large batch.
	bodies *Bodies
	// weight estimates the memory that the next write-back will free.
	weight int

	coder codec.Coder
	key   []byte
	value []byte
}

// A part is a table, a timeline or the bodies.
type part interface{ writeBack(*pebble.Batch) }

// New starts an empty write-back set over disk.
func New(disk *Disk) *Store { return &Store{disk: disk} }

// Retain records that the write-back set keeps n more bytes alive.
func (s *Store) Retain(n int) { s.weight += n }

// Weight estimates the memory that WriteBack would free.
func (s *Store) Weight() int { return s.weight }

// WriteBack commits every change at once and empties the caches. Values from paged tables
// must not be used afterwards.
func (s *Store) WriteBack() error {
	batch := s.disk.db.NewBatchWithSize(s.bodies.pendingBytes() + max(s.weight, 0)/16)
	for _, p := range s.parts {
		p.writeBack(batch)
	}
	s.weight = 0
	if err := errors.Join(batch.Commit(pebble.NoSync), batch.Close()); err != nil {
		return fmt.Errorf("writing state to %s: %w", s.disk.dir, err)
	}
	return nil
}

// Hash digests the whole state. Replicas at the same index agree on it.
func (s *Store) Hash() (string, error) {
	if err := s.WriteBack(); err != nil {
		return "", err
	}
	digest := sha256.New()
	s.scan(nil, nil, func(key, value []byte) bool {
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
	value, closer, err := s.disk.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false
	}
	s.disk.check(err)
	use(value)
	s.disk.check(closer.Close())
	return true
}

// scan lends each stored record from lower up to upper, until visit returns false.
func (s *Store) scan(lower, upper []byte, visit func(key, value []byte) bool) {
	iter, err := s.disk.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	s.disk.check(err)
	for iter.First(); iter.Valid() && visit(iter.Key(), iter.Value()); {
		iter.Next()
	}
	s.disk.check(iter.Close())
}

func (s *Store) set(batch *pebble.Batch, key []byte, r codec.Record) {
	s.value = s.coder.Append(append(s.value[:0], recordVersion), r)
	s.disk.check(batch.Set(key, s.value, nil))
}

// decode fills r, which must not keep byte slices of the lent value.
func (s *Store) decode(value []byte, r codec.Record) {
	s.disk.check(s.coder.Decode(s.unwrap(value), r))
}

func (s *Store) unwrap(value []byte) []byte {
	if len(value) == 0 || value[0] != recordVersion {
		s.disk.check(codec.Newer("a record's version"))
	}
	return value[1:]
}
