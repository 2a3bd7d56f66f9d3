package store

import "testing"

func TestOnlyBodiesOlderThanEveryLiveOneStopWeighing(t *testing.T) {
	s := New(nil)
	bodies := NewBodies(s, 1)
	for range 3 {
		s.Retain(100)
		bodies.Add(0, "", make([]byte, 100))
	}
	for _, step := range []struct {
		id     uint64
		weight int
	}{{2, 300}, {1, 100}, {3, 0}} {
		if bodies.Delete(step.id); s.Weight() != step.weight {
			t.Errorf("without body %d the weight is %d; want %d", step.id, s.Weight(), step.weight)
		}
	}
}
