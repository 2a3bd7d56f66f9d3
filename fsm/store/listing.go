package store

import (
	"bytes"
	"sort"
)

const (
	// listedBytes bounds the records that are fetched unasked, along with their keys.
	listedBytes = 1 << 20
	// listedWeight is a listed record's share of memory, apart from its own bytes.
	listedWeight = 64
)

// span is a request for the first keys of a range.
type span struct {
	lower, upper string
	limit        int
}

// listing is the answer to a span. A reader mostly goes on to ask for its records in their order, which
// it finds here at a fraction of the cost of a map.
type listing struct {
	keys []string
	// values are those of the first keys.
	values [][]byte
	bytes  int
	// next is the index after the last that was found.
	next int
}

func (d *Disk) list(s span) *listing {
	l, room := &listing{bytes: rowWeight}, listedBytes
	d.scan([]byte(s.lower), []byte(s.upper), func(key, value []byte) bool {
		l.keys, l.bytes = append(l.keys, string(key)), l.bytes+len(key)+listedWeight
		if room -= len(value); room > 0 {
			l.values, l.bytes = append(l.values, bytes.Clone(value)), l.bytes+len(value)
		}
		return len(l.keys) < s.limit
	})
	return l
}

// find returns nil if it has no value for the key. It works on a nil listing too.
func (l *listing) find(key []byte) []byte {
	if l == nil {
		return nil
	}
	at := l.next
	has := func() bool { return at < len(l.values) && l.keys[at] == string(key) }
	if !has() {
		if at = sort.Search(len(l.values), func(i int) bool { return l.keys[i] >= string(key) }); !has() {
			return nil
		}
	}
	l.next = at + 1
	return l.values[at]
}
