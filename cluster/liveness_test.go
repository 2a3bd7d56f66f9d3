package cluster

import (
	"fmt"
	"testing"
	"time"
)

func TestANewcomerToALongTermKeepsItsFirstIncarnation(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		base.Voters = 1
		r := newRig(t, 1, base)
		time.Sleep(10 * time.Second) // a new leader has watched no node for long enough to call it silent
		for i := range 6 {
			r.add(fmt.Sprint("newcomer", i))
		}
		r.awaitReady()
		time.Sleep(severalRounds)
		if ended := r.agree().Ended; len(ended) > 0 {
			t.Errorf("incarnations %v were ended", ended)
		}
	})
}
