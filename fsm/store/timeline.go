package store

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// readAhead is how many timers of one schedule are read from disk at a time.
const readAhead = 128

const timerKeyBytes = 1 + 3*8

// Timeline holds timers by schedule and then by the time they fall due. Only the first
// are ever read, so a schedule may be far longer than memory.
type Timeline[V any, P codec.Pointer[V]] struct {
	store  *Store
	prefix Prefix
	// cached holds the timers added since the last write-back, and each schedule's read-ahead.
	cached *btree.BTreeG[timer[V]]
	reads  map[uint64]*scheduleRead
	// taken is the timers on disk that have been popped or cancelled.
	taken map[timerKey]bool
	// popped is the last timer of each schedule that was being popped before the write-back. Reading goes on from
	// there, since thousands may be due at one time, and Pebble would walk over all that are deleted.
	popped map[uint64]timerKey
	meter  *sat.Size
	weigh  Weigh[V]
}

type timerKey struct {
	schedule uint64
	// due is unsigned, as on disk, so that a time which release 0.1.0 let wrap comes last.
	due   uint64
	order uint64
}

func newTimerKey(schedule uint64, due sat.Time, order uint64) timerKey {
	return timerKey{schedule, uint64(due.Nanos()), order}
}

func (k timerKey) time() sat.Time {
	if k.due >= math.MaxInt64 {
		return sat.Never
	}
	return sat.At(int64(k.due))
}

type timer[V any] struct {
	timerKey
	value  *V
	stored bool
}

// scheduleRead is how far a schedule has been read from disk.
type scheduleRead struct {
	next, popped timerKey
	cached       int
	done         bool
}

func compareTimers[V any](a, b timer[V]) int {
	return cmp.Or(cmp.Compare(a.schedule, b.schedule), cmp.Compare(a.due, b.due), cmp.Compare(a.order, b.order))
}

// NewTimeline returns the timeline stored under prefix.
func NewTimeline[V any, P codec.Pointer[V]](s *Store, prefix Prefix) *Timeline[V, P] {
	less := func(a, b timer[V]) bool { return compareTimers(a, b) < 0 }
	t := &Timeline[V, P]{store: s, prefix: prefix, cached: btree.NewG(16, less), reads: map[uint64]*scheduleRead{}, taken: map[timerKey]bool{}}
	s.parts = append(s.parts, t)
	return t
}

// Push adds a timer. Order settles ties, and is higher than that of any earlier timer in the schedule.
func (t *Timeline[V, P]) Push(schedule uint64, due sat.Time, order uint64, v *V) {
	t.cached.ReplaceOrInsert(timer[V]{timerKey: newTimerKey(schedule, due, order), value: v})
	t.store.weight += rowWeight
	t.charge(v, 1)
}

// Pop takes the first timer of a schedule, or returns nil. No timer is due before from; knowing
// that spares Pebble a walk over deleted ones.
func (t *Timeline[V, P]) Pop(schedule uint64, from sat.Time) *V {
	first := t.first(schedule, from)
	if first.value != nil {
		t.reads[schedule].popped = first.timerKey
		t.take(first.timerKey, first.value)
	}
	return first.value
}

// Cancel takes a timer that is there, and has the value v.
func (t *Timeline[V, P]) Cancel(schedule uint64, due sat.Time, order uint64, v *V) {
	t.take(newTimerKey(schedule, due, order), v)
}

// Get returns a timer for reading, or nil.
func (t *Timeline[V, P]) Get(schedule uint64, due sat.Time, order uint64) (v *V) {
	key := newTimerKey(schedule, due, order)
	if found, cached := t.cached.Get(timer[V]{timerKey: key}); cached || t.taken[key] {
		return found.value
	}
	t.store.get(t.encode(nil, key), func(value []byte) {
		v = new(V)
		t.store.decode(value, P(v))
	})
	return v
}

// Next is when a schedule's first timer is due, if it has one. From is as for Pop.
func (t *Timeline[V, P]) Next(schedule uint64, from sat.Time) sat.Time {
	return t.first(schedule, from).time()
}

func (t *Timeline[V, P]) take(key timerKey, v *V) {
	t.charge(v, -1)
	found, cached := t.cached.Delete(timer[V]{timerKey: key})
	switch {
	case cached && !found.stored:
		t.store.weight -= rowWeight
		return
	case cached:
		t.reads[key.schedule].cached--
	}
	t.taken[key] = true
	t.store.weight += deleteWeight
}

// List visits some of a schedule's timers, in order from a due time and an order on, and changes
// nothing. It returns where the next begin, which is zero after the last.
func (t *Timeline[V, P]) List(schedule uint64, due sat.Time, order uint64, visit func(due sat.Time, order uint64, v *V)) (nextDue sat.Time, nextOrder uint64) {
	from, to := timer[V]{timerKey: newTimerKey(schedule, due, order)}, timer[V]{timerKey: timerKey{schedule, math.MaxInt64 + 1, 0}}
	var timers []timer[V]
	t.cached.AscendRange(from, to, func(cached timer[V]) bool {
		timers = append(timers, cached)
		return len(timers) < readAhead
	})
	for _, key := range t.store.keys(t.encode(nil, from.timerKey), t.encode(nil, to.timerKey), readAhead) {
		stored := timer[V]{timerKey: decodeTimerKey([]byte(key)), value: new(V)}
		if t.store.get([]byte(key), func(value []byte) { t.store.decode(value, P(stored.value)) }) {
			timers = append(timers, stored)
		}
	}
	slices.SortFunc(timers, compareTimers)
	timers = slices.CompactFunc(timers, func(a, b timer[V]) bool { return a.timerKey == b.timerKey })
	if timers = timers[:min(len(timers), readAhead)]; len(timers) == 0 {
		return sat.Time{}, 0
	}
	for _, found := range timers {
		if !t.taken[found.timerKey] {
			visit(found.time(), found.order, found.value)
		}
	}
	last := timers[len(timers)-1]
	return last.time(), last.order + 1
}

func (t *Timeline[V, P]) first(schedule uint64, from sat.Time) (first timer[V]) {
	read := t.reads[schedule]
	if read == nil {
		read = &scheduleRead{next: newTimerKey(schedule, from, 0)}
		if last, ok := t.popped[schedule]; ok && last.due == read.next.due {
			read.next = last
		}
		t.reads[schedule] = read
	}
	if read.cached == 0 && !read.done {
		t.scan(read.next, func(found timer[V]) bool {
			t.cached.ReplaceOrInsert(found)
			read.next = timerKey{schedule, found.due, found.order + 1}
			read.cached++
			return read.cached < readAhead
		})
		read.done = read.cached < readAhead
		t.store.weight += read.cached * rowWeight
	}
	t.cached.AscendGreaterOrEqual(timer[V]{timerKey: timerKey{schedule: schedule}}, func(found timer[V]) bool {
		if found.schedule == schedule {
			first = found
		}
		return false
	})
	return first
}

func (t *Timeline[V, P]) scan(from timerKey, visit func(timer[V]) bool) {
	t.store.disk.scan(t.encode(nil, from), t.encode(nil, timerKey{schedule: from.schedule + 1}), func(key, value []byte) bool {
		found := timer[V]{timerKey: decodeTimerKey(key), value: new(V), stored: true}
		if t.taken[found.timerKey] {
			return true
		}
		t.store.decode(value, P(found.value))
		return visit(found)
	})
}

func (t *Timeline[V, P]) encode(buf []byte, key timerKey) []byte {
	buf = binary.BigEndian.AppendUint64(append(buf, byte(t.prefix)), key.schedule)
	buf = binary.BigEndian.AppendUint64(buf, key.due)
	return binary.BigEndian.AppendUint64(buf, key.order)
}

func decodeTimerKey(key []byte) timerKey {
	return timerKey{binary.BigEndian.Uint64(key[1:]), binary.BigEndian.Uint64(key[9:]), binary.BigEndian.Uint64(key[17:])}
}

func (t *Timeline[V, P]) addTo(batch *pebble.Batch) {
	var key []byte
	for taken := range t.taken {
		key = t.encode(key[:0], taken)
		t.store.disk.check(batch.Delete(key, nil))
	}
	t.cached.Ascend(func(cached timer[V]) bool {
		if !cached.stored {
			key = t.encode(key[:0], cached.timerKey)
			t.store.set(batch, key, P(cached.value))
		}
		return true
	})
}

func (t *Timeline[V, P]) written() {
	t.taken, t.popped = map[timerKey]bool{}, map[uint64]timerKey{}
	for schedule, read := range t.reads {
		if read.popped != (timerKey{}) {
			t.popped[schedule] = read.popped
		}
	}
	t.cached.Clear(false)
	clear(t.reads)
}
