package fsm_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// TestALaneStaysInOrderWhateverIsPickedFromItsMiddle checks a lane of many pages against a
// plain list, on a replica that keeps all in memory and one that is rebuilt at random.
func TestALaneStaysInOrderWhateverIsPickedFromItsMiddle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restored := newReplica(t), newReplica(t)
		defer steady.close()
		defer restored.close()
		var ready []uint64
		var leased []fsm.Delivery
		apply := func(command fsm.Command) {
			restored.apply(epoch, nil, batch(1, 0, command))
			leased = append(leased, steady.apply(epoch, nil, batch(1, 0, command)).Deliveries...)
		}
		apply(&fsm.Subscribe{Consumer: 1, Queue: "q", Traits: queue.Traits{Selective: true}})
		for range 12 {
			last := steady.queue("q").LastPlace()
			apply(&fsm.Publish{Messages: slices.Repeat([]fsm.Message{newMessage("q", "body")}, rapid.IntRange(1, 400).Draw(t, "published"))})
			for place := last + 1; place <= steady.queue("q").LastPlace(); place++ {
				ready = append(ready, place)
			}

			picks := &fsm.Pick{Consumer: 1}
			stride := rapid.SampledFrom([]int{1, 1, 5}).Draw(t, "stride")
			for i := rapid.IntRange(0, len(ready)).Draw(t, "from"); i < len(ready) && len(picks.Spots) < 300; i += stride {
				picks.Spots = append(picks.Spots, queue.Spot{Priority: 4, Place: ready[i]})
			}
			apply(picks)
			apply(&fsm.Settle{Consumer: 1, Credit: credit(1000)})
			var released []uint64
			for _, spot := range picks.Spots {
				ready = slices.DeleteFunc(ready, func(place uint64) bool { return place == spot.Place })
			}
			for _, d := range leased[:rapid.IntRange(0, len(leased)).Draw(t, "released")] {
				released, ready = append(released, d.Tag), append(ready, d.Ref.Place)
			}
			slices.Sort(ready)
			apply(&fsm.Settle{Consumer: 1, Tags: released, Ending: queue.Ending{Verdict: queue.Released}})
			var done []uint64
			for _, d := range leased[len(released):] {
				done = append(done, d.Tag)
			}
			apply(&fsm.Settle{Consumer: 1, Tags: done})
			apply(&fsm.Detach{Consumer: 1})
			apply(&fsm.Subscribe{Consumer: 1, Queue: "q", Traits: queue.Traits{Selective: true}})
			leased = nil

			if rapid.IntRange(0, 3).Draw(t, "upkeep") == 0 {
				restored.restore()
			}
			for _, r := range []*replica{steady, restored} {
				if got := sweptPlaces(r); !slices.Equal(got, ready) {
					t.Fatalf("the lane holds %v, want %v", got, ready)
				}
			}
		}
		testkit.Must(t, metersAreTrue(restored))
		if steady.hash() != restored.hash() {
			t.Fatalf("the states differ")
		}
	})
}

func sweptPlaces(r *replica) (places []uint64) {
	for sweep := r.queue("q").Sweep(4, 1); !sweep.Done(); {
		r.look(func(fsm.View) {
			if held, found := sweep.Step(r.queue("q")); found {
				places = append(places, held.Ref.Place)
			}
		})
	}
	return places
}
