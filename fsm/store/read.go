package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/internal/codec"
)

// get lends the stored value to use, and reports whether there was one.
func (d *Disk) get(key []byte, use func(value []byte)) bool {
	value, closer, err := d.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false
	}
	d.check(err)
	use(value)
	d.check(closer.Close())
	return true
}

// lookUp is get for a key that may well be absent. Pebble's Get ignores the Bloom filters of the last level,
// where most records are, and so reads a block for every new key. For a key that is there, Get is twice as fast.
func (d *Disk) lookUp(key []byte, use func(value []byte)) bool {
	iter, err := d.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
	d.check(err)
	found := iter.SeekPrefixGE(key) // a prefix is a whole key
	if found {
		use(iter.Value())
	}
	d.check(iter.Close())
	return found
}

// scan lends each stored record from lower up to upper, until visit returns false.
func (d *Disk) scan(lower, upper []byte, visit func(key, value []byte) bool) {
	iter, err := d.db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	d.check(err)
	for iter.First(); iter.Valid() && visit(iter.Key(), iter.Value()); {
		iter.Next()
	}
	d.check(iter.Close())
}

// unwrap takes the version off a stored value.
func (d *Disk) unwrap(value []byte) (codec.Level, []byte) {
	if len(value) == 0 {
		d.check(codec.ErrDamaged)
	}
	level, err := codec.LevelOf(value[0])
	d.check(err)
	return level, value[1:]
}
