package fsm_test

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

const (
	year = 365 * 24 * time.Hour
	// lastClock is as far as the clock jumps. From there the longest delay reaches past the end of time, and no
	// duration of a policy does.
	lastClock = math.MaxInt64 - int64(25*year)
	// commandsPerEntry is what a busy node proposes at once.
	commandsPerEntry = 256
)

// world is what the nodes of a trial know, so that the commands that they draw mostly make sense.
type world struct {
	*trial
	// Each log has its own mix, as some faults need long runs without a command that would mend them.
	mix []generator
	// One value in rarity is extreme, and one command in sanity has a field that no node would send.
	rarity, sanity int

	owners    []uint64
	queues    []destination.Name
	topics    []destination.Name
	consumers []queue.ConsumerID
	choosers  []queue.ConsumerID
	leased    map[queue.ConsumerID][]uint64
	permits   []uint64
	arrivals  []queue.Spot
	seq       uint64
	// postponedForGood says that a key may have been told to wait past the end of time.
	postponedForGood bool
	// changed has the policy keys that a change has reached.
	changed map[policy.Place]bool
}

func newWorld(tr *trial) *world {
	const never = math.MaxInt32
	w := &world{
		trial: tr, rarity: pick(tr, never, 30, 8, 3), sanity: pick(tr, never, never, 10, 3), owners: []uint64{1, 2},
		queues: []destination.Name{"a", "a", "a", "b", "a.dead", "d@t.>", "Consumer.c.VirtualTopic.v", temporary},
		topics: []destination.Name{"t.x", "t.x", "t.y.z", "VirtualTopic.v", temporary},
		leased: map[queue.ConsumerID][]uint64{}, changed: map[policy.Place]bool{},
	}
	for _, g := range generators {
		w.mix = append(w.mix, slices.Repeat([]generator{g}, g.weight*pick(w, 0, 1, 1, 1, 3))...)
	}
	w.mix = append(w.mix, generators[0])
	tr.observe = w.observe
	return w
}

// value picks among the usual values or, now and then, among the extremes that a node lets through.
func value[T any](w *world, usual []T, extremes ...T) T {
	if w.oneIn(w.rarity) {
		return pick(w, extremes...)
	}
	return pick(w, usual...)
}

func among[T any](values ...T) []T { return values }

// wander applies random entries. Like a leader with other work, it often lets due work wait.
func (w *world) wander(entries int) {
	for range entries {
		w.pass(pick(w, 0, time.Millisecond, 20*time.Millisecond, time.Second, 7*time.Second))
		if w.oneIn(8) {
			w.pass(value(w, among(time.Minute), 1, time.Hour, limits.MaxDuration, 100*year, 200*year))
		}
		var ended []uint64
		if w.oneIn(20) {
			ended = w.endNode(pick(w, 0, 1))
		}
		owner := pick(w, w.owners...)
		var commands []fsm.Command
		for range pick(w, 0, 1, 1, 2, 5) {
			commands = append(commands, w.command(owner))
		}
		if w.apply(ended, owner, commands...); w.oneIn(4) {
			w.catchUp()
		}
	}
}

func (w *world) pass(d time.Duration) { w.now += min(int64(d), max(lastClock-w.now, 0)) }

// endNode gives a node a new incarnation, and returns the old one.
func (w *world) endNode(node int) []uint64 {
	ended := w.owners[node]
	w.owners[node] = slices.Max(w.owners) + 1
	return []uint64{ended}
}

// command draws one that every replica can read at the level in force.
func (w *world) command(owner uint64) fsm.Command {
	for {
		command := pick(w, w.mix...).draw(w, owner)
		if w.oneIn(w.sanity) {
			w.distort(command)
		}
		if _, level, err := fsm.Reread(command); err == nil && level <= w.level() {
			if s, is := command.(*fsm.Settle); is && sat.At(w.now).Add(s.Ending.Delay) == sat.Never {
				w.postponedForGood = true
			}
			return command
		}
	}
}

// runAll spreads commands over as many entries as a node would.
func (w *world) runAll(owner uint64, commands []fsm.Command) {
	for some := range slices.Chunk(commands, commandsPerEntry) {
		w.run(owner, some...)
	}
}

func (w *world) observe(effects *fsm.Effects) {
	for _, d := range effects.Deliveries {
		w.leased[d.Consumer] = append(w.leased[d.Consumer], d.Tag)
	}
	for _, arrival := range effects.Arrivals {
		w.arrivals = append(w.arrivals, queue.Spot{Key: arrival.Key, Priority: arrival.Ref.Priority, Place: arrival.Ref.Place})
	}
	for _, a := range effects.Answers {
		if a.Grant != nil && a.Grant.Permit != 0 {
			w.permits = append(w.permits, a.Grant.Permit)
		}
		for _, d := range a.Differences {
			w.changed[policy.Place{Section: d.Section, Key: d.Key}] = true
		}
	}
}

// finish shows that no message is stranded, no timer is eternal and no record is immortal. With the limits
// lifted, a consumer on each queue gets everything; with the queues deleted, the store empties.
func (w *world) finish() {
	const owner = math.MaxUint32
	w.audit()
	w.compareStates()
	w.audited = math.MaxInt32
	w.decideAll(owner)
	w.apply(w.owners, owner, w.change(policy.Change{Replace: true}))
	for _, name := range slices.Clone(w.view().RunningOperations()) { // one that ended with time itself would be remembered for good
		o, _ := w.view().Operation(name)
		w.run(owner, &fsm.AdvanceOperation{Name: name, Number: o.Number, Last: true})
	}
	w.catchUp()
	if !w.oneIn(4) {
		w.drain(owner)
	}
	for w.catchUp(); ; w.catchUp() {
		var deletions []fsm.Command
		for q := range w.view().Queues() {
			deletions = append(deletions, &fsm.Manage{Queue: q.Name, Action: fsm.Delete})
		}
		if len(deletions) == 0 {
			break
		}
		w.runAll(owner, deletions)
	}
	for range 2 { // whoever runs the cluster must go last
		for _, user := range w.view().Users() {
			w.run(owner, &fsm.RemoveUser{Name: user.Name})
		}
	}
	w.run(owner, &fsm.RaiseLevel{Level: codec.Latest}) // earlier ones keep a counter that refills after the end of time
	w.emptyPlans(owner)
	w.must(endsInTime(func() bool { return !w.tick() }))
	w.compareStates()
	w.must(nothingIsLeft(takeStock(w.writing), metered(w.writing)))
}

// tick applies the next entry that is due, and reports whether there was one.
// It comes a little late, or timers a nanosecond apart would each take an entry.
func (w *world) tick() bool {
	due := w.steady.NextDue()
	if due == 0 {
		return false
	}
	w.now = max(w.now, sat.At(due).Add(time.Millisecond+time.Duration(min(due-w.now, int64(year)))/2).Nanos()-1)
	w.run(0)
	return true
}

// drain acks all that becomes ready before the end of time.
func (w *world) drain(owner uint64) {
	subscribed := map[destination.Name]bool{}
	clear(w.leased)
	w.must(endsInTime(func() bool {
		var commands []fsm.Command
		for q := range w.view().Queues() {
			if !subscribed[q.Name] {
				subscribed[q.Name] = true
				for _, key := range w.steady.queue(q.Name).PausedKeys() {
					commands = append(commands, &fsm.Manage{Queue: q.Name, Action: fsm.Resume, Key: key})
				}
				commands = append(commands, &fsm.Manage{Queue: q.Name, Action: fsm.Resume},
					&fsm.Subscribe{Consumer: uint64(len(subscribed)), Queue: q.Name, Kind: q.Kind, Credit: credit(500)})
			}
		}
		for _, id := range slices.SortedFunc(maps.Keys(w.leased), func(a, b queue.ConsumerID) int { return int(a.Number) - int(b.Number) }) {
			commands = append(commands, &fsm.Settle{Consumer: id.Number, Tags: w.leased[id], Credit: credit(500)})
		}
		clear(w.leased)
		w.runAll(owner, commands)
		return len(commands) == 0 && !w.tick()
	}))
	w.audit()
	for q := range w.view().Queues() {
		for _, held := range w.steady.walk(q.Name) {
			if held.Due != sat.Never && (!w.postponedForGood || held.State != queue.Ready) {
				w.Fatalf("%s never delivers message %d, which is %s", q.Name, held.Ref.ID, held.State)
			}
		}
	}
}
