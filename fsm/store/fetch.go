package store

import (
	"bytes"
	"slices"
)

// Apply reads the disk as it goes. Other readers must not, or Apply would wait for them. With
// MemoryOnly on, a read that needs the disk finds nothing and is noted as a miss. The reader then
// lets go of the store, runs a Fetch, and reads again.
//
// A record that is not among the changes is on disk as it is, and stays so until a write-back ends.
// So what a Fetch brings is right for as long as none has ended since the miss.

const (
	// fetchedBytes is how much of earlier fetches is kept beside the latest.
	fetchedBytes = 4 << 20
	// openListings is how many of the latest listings are searched for a record.
	openListings = 16
)

// records is a part of the disk. A nil value stands for a record that is not there.
type records struct {
	values map[string][]byte
	spans  map[span]*listing
	bytes  int
}

func (r *records) setValue(key string, value []byte) {
	if r.values == nil {
		r.values = map[string][]byte{}
	}
	r.values[key] = value
	r.bytes += rowWeight + len(key) + len(value)
}

func (r *records) setSpan(s span, l *listing) {
	if r.spans == nil {
		r.spans = map[span]*listing{}
	}
	r.spans[s] = l
	r.bytes += l.bytes
}

// misses is what readers asked for and were denied.
type misses struct {
	keys  []string
	spans []span
}

// fetched is all that a store's readers may see of the disk.
type fetched struct {
	records
	// open has the listings that were asked for last, the latest first.
	open   [openListings]*listing
	only   bool
	missed misses
	// absent is the last key that Apply did not find. A new key is asked about several times before it is added.
	absent []byte
	// writeBacks counts those that have ended.
	writeBacks uint64
}

func (f *fetched) get(key []byte, use func(value []byte)) bool {
	value, known := f.values[string(key)]
	for i := 0; !known && i < len(f.open); i++ {
		value = f.open[i].find(key)
		known = value != nil
	}
	if !known {
		f.missed.keys = append(f.missed.keys, string(key))
	}
	if value != nil {
		use(value)
	}
	return value != nil
}

func (f *fetched) keys(s span) []string {
	l := f.spans[s]
	if l == nil {
		f.missed.spans = append(f.missed.spans, s)
		return nil
	}
	if !slices.Contains(f.open[:], l) {
		copy(f.open[1:], f.open[:])
		f.open[0] = l
	}
	return l.keys
}

func (f *fetched) forget() {
	f.records = records{}
	clear(f.open[:])
}

func (f *fetched) outdate() {
	f.forget()
	f.absent = nil
	f.writeBacks++
}

// MemoryOnly keeps reads from the disk, or lets them reach it again. It returns the old setting.
func (s *Store) MemoryOnly(on bool) (was bool) {
	was, s.fetched.only = s.fetched.only, on
	return was
}

// Missed reports whether a read has been denied since the last TakeMisses.
func (s *Store) Missed() bool { return len(s.fetched.missed.keys)+len(s.fetched.missed.spans) > 0 }

// Fetch collects what one reader needs from the disk, over as many rounds as it takes. So it gets
// further with each, whatever other readers fetch meanwhile.
type Fetch struct {
	records
	missed     misses
	store      *Store
	writeBacks uint64
}

// TakeMisses moves the misses to f, and reports whether there were any.
func (s *Store) TakeMisses(f *Fetch) bool {
	if !s.Missed() {
		return false
	}
	if !s.current(f) {
		*f = Fetch{store: s, writeBacks: s.fetched.writeBacks}
	}
	f.missed, s.fetched.missed = s.fetched.missed, misses{}
	return true
}

func (s *Store) current(f *Fetch) bool { return f.store == s && f.writeBacks == s.fetched.writeBacks }

// Run reads what was missed. It is safe beside anything that the store does.
func (f *Fetch) Run(disk *Disk) {
	for _, key := range f.missed.keys {
		var value []byte
		disk.get([]byte(key), func(lent []byte) { value = bytes.Clone(lent) })
		f.setValue(key, value)
	}
	for _, s := range f.missed.spans {
		f.setSpan(s, disk.list(s))
	}
}

// Keep lets readers see all that f has read. It reports false if that is out of date.
func (s *Store) Keep(f *Fetch) bool {
	if !s.current(f) {
		return false
	}
	if s.fetched.bytes > fetchedBytes {
		s.fetched.forget()
	}
	for key, value := range f.values {
		if _, known := s.fetched.values[key]; !known {
			s.fetched.setValue(key, value)
		}
	}
	for span, l := range f.spans {
		if _, known := s.fetched.spans[span]; !known {
			s.fetched.setSpan(span, l)
		}
	}
	return true
}
