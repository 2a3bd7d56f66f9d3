package store

import "github.com/sluicemq/sluice/internal/sat"

// Weigh is what a record is charged, given the length of its key. It is called for every record that
// an entry changes, so it estimates where encoding would be exact. It reads only what is stored.
type Weigh[V any] func(keyBytes int, v *V) int

// A scale is a metered table or timeline.
type scale interface {
	weighChanges()
	reweigh() (meter *sat.Size, total sat.Size)
}

// Metered has a table's records charged to a meter, which must hold the charge for those there are.
func (t *Table[K, V, P]) Metered(meter *sat.Size, weigh Weigh[V]) *Table[K, V, P] {
	t.meter, t.weigh = meter, weigh
	t.store.scales = append(t.store.scales, t)
	for _, r := range t.rows {
		r.charged = t.weightOf(r)
	}
	return t
}

// Metered is as for a table.
func (t *Timeline[V, P]) Metered(meter *sat.Size, weigh Weigh[V]) *Timeline[V, P] {
	t.meter, t.weigh = meter, weigh
	t.store.scales = append(t.store.scales, t)
	return t
}

// WeighChanges brings the meters up to date with the records that were edited since the last call.
func (s *Store) WeighChanges() {
	for _, scale := range s.scales {
		scale.weighChanges()
	}
}

// Reweigh reads every metered record, and returns what each meter should say.
func (s *Store) Reweigh() map[*sat.Size]sat.Size {
	totals := map[*sat.Size]sat.Size{}
	for _, scale := range s.scales {
		meter, total := scale.reweigh()
		totals[meter] = totals[meter].Plus(total)
	}
	return totals
}

func (t *Table[K, V, P]) weightOf(r *row[K, V]) int {
	if t.meter == nil || r.value == nil {
		return 0
	}
	return t.weigh(len(t.encode(r.key)), r.value)
}

func (t *Table[K, V, P]) weighChanges() {
	for _, r := range t.unweighed {
		t.charge(r)
		r.unweighed = false
	}
	clear(t.unweighed)
	t.unweighed = t.unweighed[:0]
}

func (t *Table[K, V, P]) charge(r *row[K, V]) {
	weight := t.weightOf(r)
	t.meter.Add(sat.SizeOf(weight - r.charged))
	if !r.stored && !t.resident { // long keys make a new record far heavier than its row
		t.store.weight += weight - r.charged
	}
	r.charged = weight
}

func (t *Table[K, V, P]) reweigh() (_ *sat.Size, total sat.Size) {
	inMemory := make(map[string]bool, len(t.rows))
	for _, r := range t.rows {
		inMemory[string(t.encode(r.key))] = true
		total.Add(sat.SizeOf(t.weightOf(r)))
	}
	t.store.scanAll(t.prefix, func(key, value []byte) {
		if !inMemory[string(key)] {
			v := new(V)
			t.store.decode(value, P(v))
			total.Add(sat.SizeOf(t.weigh(len(key), v)))
		}
	})
	return t.meter, total
}

// A timer never changes, so it is charged as it is added and taken.
func (*Timeline[V, P]) weighChanges() {}

func (t *Timeline[V, P]) charge(v *V, sign int) {
	if t.store.touches++; t.meter != nil {
		t.meter.Add(sat.SizeOf(sign * t.weigh(timerKeyBytes, v)))
	}
}

func (t *Timeline[V, P]) reweigh() (_ *sat.Size, total sat.Size) {
	t.cached.Ascend(func(cached timer[V]) bool {
		if !cached.stored {
			total.Add(sat.SizeOf(t.weigh(timerKeyBytes, cached.value)))
		}
		return true
	})
	t.store.scanAll(t.prefix, func(key, value []byte) {
		if !t.taken[decodeTimerKey(key)] {
			v := new(V)
			t.store.decode(value, P(v))
			total.Add(sat.SizeOf(t.weigh(timerKeyBytes, v)))
		}
	})
	return t.meter, total
}
