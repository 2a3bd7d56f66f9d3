package accept

import (
	"slices"
	"testing"
)

func TestTheOldestStrangerMakesWay(t *testing.T) {
	lobby := Lobby{Limit: 2}
	var evicted []string
	enter := func(name string) *Stranger {
		s := &Stranger{Evict: func() { evicted = append(evicted, name) }}
		lobby.Enter(s)
		return s
	}
	loggedIn, silent := enter("logged in"), enter("silent")
	lobby.Leave(loggedIn)
	enter("third")
	enter("fourth")
	lobby.Leave(silent) // as its handler does on returning; that frees no second place
	enter("fifth")
	if want := []string{"silent", "third"}; !slices.Equal(evicted, want) {
		t.Errorf("evicted %q, want %q", evicted, want)
	}
}
