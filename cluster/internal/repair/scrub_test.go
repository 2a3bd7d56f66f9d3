package repair

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/lifetime"
)

func TestAScrubRestsInProportionToItsWorkButNotToAStall(t *testing.T) {
	for step, want := range map[time.Duration]time.Duration{
		time.Millisecond:       0,
		100 * time.Millisecond: 3*20*time.Second - scrubRest,
		time.Hour:              3 * 2 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			slow := func(yield func(error) bool) {
				time.Sleep(step)
				yield(nil)
			}
			began := time.Now()
			err := Scrubber{Life: lifetime.New(nil)}.withRests(slow, slow, slow)
			if rested := time.Since(began) - 3*step; err != nil || rested != want {
				t.Errorf("three steps of %v brought %v of rest (%v), want %v", step, rested, err, want)
			}
		})
	}
}
