//go:build faults

package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	// A storm is up to mostPerStorm faults that overlap, and more while a long one of those lasts.
	mostPerStorm = 48
	// longFault outlasts the silence after which a leader is replaced, and longestFault that after which
	// a disk counts as hung and an incarnation ends.
	briefFault, longFault, longestFault = 300 * time.Millisecond, 1600 * time.Millisecond, 6 * time.Second
)

// strike is one fault as it was drawn.
type strike struct {
	*world
	name   string
	dice   *rand.Rand
	victim *machine
	lasts  time.Duration
	// chores has what an operator began, and may not be able to finish before the storm is over.
	chores *sync.WaitGroup
	once   sync.Once
}

// struck counts the fault. It is called only when the fault has taken effect.
func (s *strike) struck() {
	s.once.Do(func() {
		s.logger.Info("FAULT "+s.name, "victim", s.victim.name, "lasts", s.lasts)
		s.note(func(r *report) {
			r.Faults[s.name]++
			r.Struck, r.Times = append(r.Struck, s.name+" "+s.victim.name), append(r.Times, time.Now().Format(time.StampNano))
		})
	})
}

// torment alternates storms with calms, in each of which the cluster must serve again.
func (w *world) torment() bool {
	var pack []fault
	for _, f := range allFaults {
		if len(w.Only) == 0 || slices.Contains(w.Only, f.name) {
			pack = append(pack, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	injected := func() (n int) {
		w.note(func(r *report) { n = r.Faults.total() })
		return n
	}
	for storm := 0; injected() < w.Faults; storm++ {
		dice := w.dice("storm", storm)
		w.storm(storm, dice, pack)
		if !w.calm(dice) {
			return false
		}
	}
	return true
}

func (w *world) storm(number int, dice *rand.Rand, pack []fault) {
	var faults, chores sync.WaitGroup
	size, gap := 1+dice.IntN(min(mostPerStorm, w.Faults)), time.Duration(pick(dice, []int{10, 30, 100}))*time.Millisecond
	for i, end := 0, time.Now(); i < size || time.Now().Before(end) && i < w.Faults; i++ {
		f := pick(dice, pack)
		s := w.draw(f.name, w.dice("fault", number, i), &chores)
		if i < size && s.lasts > max(longFault, time.Until(end)) {
			end = time.Now().Add(s.lasts)
		}
		if faults.Go(func() { f.strike(s) }); i >= size {
			gap = 100 * time.Millisecond
		}
		time.Sleep(upTo(dice, gap))
	}
	faults.Wait()
	chores.Wait()
}

// draw makes the leader the victim half of the time, or more.
func (w *world) draw(name string, dice *rand.Rand, chores *sync.WaitGroup) *strike {
	s := &strike{world: w, name: name, dice: dice, chores: chores, lasts: upTo(dice, briefFault).Round(time.Millisecond)}
	switch roll := dice.IntN(400); {
	case roll == 0:
		s.lasts += longestFault
	case roll < 16:
		s.lasts += longFault
	}
	members, leader, place, leads := w.members(), w.leader(), dice.Uint64(), dice.IntN(2) == 0
	if s.victim = members[place%uint64(len(members))]; leads && leader != nil {
		s.victim = leader
	}
	w.note(func(r *report) { r.Drawn = append(r.Drawn, fmt.Sprint(name, " ", s.lasts)) })
	return s
}

// calm waits for a publish to be confirmed. Only now and then does it wait for every node to recover, too.
func (w *world) calm(dice *rand.Rand) bool {
	w.logger.Info("CALM")
	if !w.await(stuck, "a publish after a storm", func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return w.load.probe(ctx)
	}) {
		return false
	}
	time.Sleep(upTo(dice, briefFault))
	if dice.IntN(4) == 0 {
		return w.await(stuck, "recovering from a storm", w.settled)
	}
	_ = w.settled() // if it is, scars fade
	return true
}
