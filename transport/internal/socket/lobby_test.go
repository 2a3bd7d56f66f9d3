package socket

import (
	"slices"
	"testing"
)

func TestTheOldestStrangerMakesWay(t *testing.T) {
	l := lobby{limit: 2}
	var evicted []string
	enter := func(name string) *stranger {
		s := &stranger{evict: func() { evicted = append(evicted, name) }}
		l.enter(s)
		return s
	}
	loggedIn, silent := enter("logged in"), enter("silent")
	l.leave(loggedIn)
	enter("third")
	enter("fourth")
	l.leave(silent) // as its handler does on returning; that frees no second place
	enter("fifth")
	if want := []string{"silent", "third"}; !slices.Equal(evicted, want) {
		t.Errorf("evicted %q, want %q", evicted, want)
	}
}
