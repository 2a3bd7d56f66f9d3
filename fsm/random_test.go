package fsm_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

var temporary = destination.Temporary("q")

var policies = []string{
	`usage: {store: 1MB}`,
	`{usage: {store: 2000, temp: 500}, queues: {">": {max_attempts: 2, backoff: 1s}, a: {store_limit: 900}}}`,
	`queues: {a: {ordered: true, retry_queue: b}, b: {dead_letter: a, max_attempts: 1}, "t.>": {memory_limit: 100}}`,
	`{queues: {a: {publish_quota: [rate], delivery_quota: [keyed]}, b: {delivery_quota: [slots], ordered: true}},
	  quotas: {rate: {rate: 200/s}, keyed: {algorithm: sliding-window, rate: 3/s, per: key}, slots: {algorithm: concurrency, limit: 2}}}`,
	`{queues: {">": {breaker: {failure_ratio: 0.5, min_calls: 2, open_for: 2s, per: key}, dedup_window: 3s}, b: {publish_quota: [rate]}},
	  quotas: {rate: {algorithm: leaky-bucket, rate: 50/s}, keyed: {rate: 1/s, per: key}, slots: {algorithm: concurrency, limit: 1, per: key}}}`,
}

// TestReplicasAgreeOnAnyLog applies one random log to a replica that keeps all in memory, one
// that writes back at random and one that is rebuilt from checkpoints at random.
func TestReplicasAgreeOnAnyLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, writing, restored := newReplica(t), newReplica(t), newReplica(t)
		defer steady.close()
		defer writing.close()
		defer restored.close()
		w := &world{t: t, leased: map[queue.ConsumerID][]uint64{}, owners: []uint64{1, 2}, now: epoch}
		for range rapid.IntRange(10, 80).Draw(t, "entries") {
			ended, b := w.entry()
			want := steady.apply(w.now, ended, b)
			for _, r := range []*replica{writing, restored} {
				if got := r.apply(w.now, ended, b); describe(got) != describe(want) {
					t.Fatalf("effects differ:\n%s\nand\n%s", describe(got), describe(want))
				}
				if r.Digest() != steady.Digest() {
					t.Fatalf("sound replicas have the digests %x and %x", r.Digest(), steady.Digest())
				}
				if r.NextDue() != steady.NextDue() {
					t.Fatalf("the next tick is at %d on one replica and %d on another", r.NextDue(), steady.NextDue())
				}
			}
			w.observe(want)
			switch rapid.IntRange(0, 11).Draw(t, "upkeep") {
			case 0:
				restored.restore()
			case 1, 2, 3:
				// Readers must see the same before a write-back, in the midst of it and after it.
				changes := writing.Store().BeginWriteBack()
				testkit.Must(t, changes.Commit())
				during := list(writing)
				changes.End()
				if want := list(steady); during != want || list(writing) != want || list(restored) != want {
					t.Fatalf("the replicas' queues read differently")
				}
				recount(writing)
			}
		}
		if a, b, c := steady.hash(), writing.hash(), restored.hash(); a != b || a != c {
			t.Fatalf("the states differ: %s, %s, %s", a, b, c)
		}
		drain(restored, w)
	})
}

func describe(e *fsm.Effects) string {
	var text strings.Builder
	for _, a := range e.Answers {
		fmt.Fprintln(&text, a.To, a.Refusal, a.ID, a.Duplicate, a.Blocked, a.Grant, a.Seen, a.Moved)
	}
	for _, d := range e.Deliveries {
		note := d.Ref.Note
		d.Ref.Note = nil
		fmt.Fprintln(&text, d, note)
	}
	fmt.Fprintln(&text, len(e.Stops), e.Charges, len(e.Arrivals), e.Prompts, e.Created, e.Temporaries, e.Evictions)
	return text.String()
}

// list gives the ids of all the messages, in the order of a peek.
func list(r *replica) string {
	var ids []byte
	for q := range r.View().Queues() {
		for _, held := range r.walk(q.Name) {
			ids = binary.AppendUvarint(ids, held.Ref.ID)
		}
	}
	return string(ids)
}

// recount checks the accounts against the messages that are really there.
func recount(r *replica) {
	sizes := map[uint64]queue.Ref{}
	for q := range r.View().Queues() {
		counts, bytes := map[queue.State]int64{}, int64(0)
		for _, held := range r.walk(q.Name) {
			if r.read(held) == nil {
				r.t.Fatalf("%s holds message %d, whose body is gone", q.Name, held.Ref.ID)
			}
			counts[held.State]++
			bytes += held.Ref.Size.Int64()
			sizes[held.Ref.ID] = held.Ref
		}
		if counts[queue.Ready] != q.Ready || counts[queue.Delayed] != q.Delayed || counts[queue.Unacked] != q.Unacked || bytes != q.Bytes {
			r.t.Fatalf("%s holds %v in %d bytes, but says %d, %d, %d in %d", q.Name, counts, bytes, q.Ready, q.Delayed, q.Unacked, q.Bytes)
		}
	}
	used := map[bool]int64{}
	for _, ref := range sizes {
		used[ref.Is(queue.NonPersistent)] += ref.Size.Int64()
	}
	if store, temp := r.View().Accounts().Usage(); store.Used != used[false] || temp.Used != used[true] {
		r.t.Fatalf("usage says %d and %d, a recount %d and %d", store.Used, temp.Used, used[false], used[true])
	}
	defer r.Store().MemoryOnly(r.Store().MemoryOnly(false))
	if own := r.Recount(r.disk); !own.Agrees || own.Store.Counted != used[false] || own.Temp.Counted != used[true] {
		r.t.Fatalf("the machine recounts %+v, and the test %v", own, used)
	}
}

// drain shows that no message is stranded and no timer is eternal: with the limits lifted, a
// consumer on each queue gets everything, and then the machine falls silent.
func drain(r *replica, w *world) {
	const owner = math.MaxUint32
	r.apply(w.now, w.owners, batch(owner, 0, setPolicy(r.t, policies[0])))
	subscribed := map[destination.Name]bool{}
	var acks []fsm.Command
	for round := 0; ; round++ {
		for q := range r.View().Queues() {
			if !subscribed[q.Name] {
				subscribed[q.Name] = true
				acks = append(acks, &fsm.Manage{Queue: q.Name, Action: fsm.Resume},
					&fsm.Subscribe{Consumer: uint64(len(subscribed)), Queue: q.Name, Kind: q.Kind, Credit: credit(500)})
			}
		}
		at := r.now()
		if len(acks) == 0 {
			if r.NextDue() == 0 {
				break
			}
			at = max(at, r.NextDue())
		}
		if round > 100_000 {
			r.t.Fatalf("the machine never falls silent")
		}
		effects := r.apply(at, nil, batch(owner, 0, acks...))
		acks = nil
		for _, d := range effects.Deliveries {
			acks = append(acks, &fsm.Settle{Consumer: d.Consumer.Number, Tags: []uint64{d.Tag}, Credit: credit(500)})
		}
	}
	recount(r)
	if store, temp := r.View().Accounts().Usage(); store.Used+temp.Used != 0 {
		r.t.Fatalf("%d bytes were never delivered", store.Used+temp.Used)
	}
}

// world draws commands that mostly make sense, as nodes would propose them.
type world struct {
	t         *rapid.T
	now       int64
	owners    []uint64
	consumers []queue.ConsumerID
	choosers  []queue.ConsumerID
	leased    map[queue.ConsumerID][]uint64
	permits   []uint64
	arrivals  []queue.Spot
	tickets   uint64
	seq       uint64
}

func pick[T any](w *world, from ...T) T { return rapid.SampledFrom(from).Draw(w.t, "") }

func (w *world) entry() (ended []uint64, b fsm.Batch) {
	w.now += int64(pick(w, 0, time.Millisecond, 20*time.Millisecond, time.Second, 7*time.Second))
	if pick(w, 0, 1, 1, 1, 1) == 0 && pick(w, true, false, false, false) {
		ended, w.owners = w.owners[:1], []uint64{w.owners[1], w.owners[1] + 1}
	}
	owner := pick(w, w.owners...)
	var commands []fsm.Command
	for range pick(w, 0, 1, 1, 2, 5) {
		commands = append(commands, w.command(owner))
	}
	b = batch(owner, w.tickets, commands...)
	w.tickets += uint64(len(commands))
	return ended, b
}

func (w *world) command(owner uint64) fsm.Command {
	name := pick[destination.Name](w, "a", "a", "b", "a.dead", "d@t.>")
	switch pick(w, "publish", "publish", "publish", "settle", "settle", "settle", "subscribe", "detach", "quota", "manage", "policy",
		"subscribe", "pick", "pick", "ephemeral") {
	case "pick":
		return w.pickCommand(owner)
	case "ephemeral":
		ephemeral := pick(w, fsm.Ephemeral{Name: "app"}, fsm.Temporary(destination.Destination{Name: temporary}))
		if pick(w, true, true, false) {
			return &fsm.Register{Session: pick[uint64](w, 1, 2), Ephemeral: ephemeral, TakeOver: pick(w, true, false)}
		}
		return &fsm.Unregister{Session: pick[uint64](w, 1, 2), Ephemeral: pick(w, ephemeral, fsm.Ephemeral{})}
	case "subscribe":
		id := queue.ConsumerID{Owner: owner, Number: uint64(len(w.consumers) + 1)}
		w.consumers = append(w.consumers, id)
		s := &fsm.Subscribe{Consumer: id.Number, Queue: pick(w, name, name, destination.Subscription(fmt.Sprint("s", id.Number), "t.*")), Credit: w.credit()}
		s.Kind = map[byte]queue.Kind{'d': queue.Durable, 's': queue.Subscriber}[s.Queue[0]]
		s.Traits = queue.Traits{Exclusive: pick(w, false, false, false, true), Sticky: pick(w, true, false), Selective: pick(w, true, false)}
		if s.Traits.Selective {
			w.choosers = append(w.choosers, id)
		}
		return s
	case "settle":
		id, tags := w.leases(owner)
		ending := queue.Ending{Verdict: queue.Verdict(pick(w, 0, 0, 1, 1, 2, 3, 4, 5, 6)), Delay: pick(w, 0, time.Second, time.Minute)}
		return &fsm.Settle{Consumer: id.Number, Tags: tags, Ending: ending, Credit: w.credit()}
	case "detach":
		id, _ := w.leases(owner)
		return &fsm.Detach{Consumer: id.Number, Died: pick(w, true, false), Seen: pick[uint64](w, 0, 2, math.MaxUint64)}
	case "quota":
		return w.quotaCommand()
	case "manage":
		return &fsm.Manage{Queue: name, Action: pick(w, fsm.Pause, fsm.Resume, fsm.Purge, fsm.Delete, fsm.Redrive), Limit: 50}
	case "policy":
		if pick(w, true, false, false) {
			return &fsm.RaiseLevel{Level: codec.Latest}
		}
		return setPolicy(w.t, pick(w, policies...))
	}
	return w.publish(owner)
}

// pickCommand names a run of the messages that have been ready, or every few of them.
func (w *world) pickCommand(owner uint64) *fsm.Pick {
	p := &fsm.Pick{Looked: pick[uint64](w, 0, 300, math.MaxUint32)}
	if len(w.choosers) == 0 {
		return p
	}
	if id := pick(w, w.choosers...); id.Owner == owner {
		p.Consumer = id.Number
	}
	stride := pick(w, 1, 1, 7)
	for i := rapid.IntRange(0, len(w.arrivals)).Draw(w.t, "arrival"); i < len(w.arrivals) && len(p.Spots) < 300; i += stride {
		p.Spots = append(p.Spots, w.arrivals[i])
	}
	return p
}

func (w *world) credit() queue.Credit {
	return queue.Credit{Messages: pick(w, 0, 1, 3, 20, 200), Workers: pick(w, 1, 3), Bytes: pick[int64](w, 30, 1<<20)}
}

func (w *world) leases(owner uint64) (id queue.ConsumerID, tags []uint64) {
	var own []queue.ConsumerID
	for _, id := range w.consumers {
		if id.Owner == owner {
			own = append(own, id)
		}
	}
	if len(own) == 0 {
		return id, nil
	}
	id = pick(w, own...)
	held := w.leased[id]
	from := rapid.IntRange(0, len(held)).Draw(w.t, "from") * pick(w, 0, 1)
	to := rapid.IntRange(from, len(held)).Draw(w.t, "to")
	tags = append(tags, held[from:to]...)
	w.leased[id] = append(held[:from], held[to:]...)
	return id, tags
}

func (w *world) publish(owner uint64) *fsm.Publish {
	w.seq++
	p := &fsm.Publish{MayBlock: pick(w, true, false)}
	p.Stream = fsm.Stream{Producer: pick(w, "", "p", "q"), Seq: max(w.seq, 3) - pick[uint64](w, 0, 0, 2), Seen: w.seq / 2}
	template := newMessage(pick(w, "a", "a", "a", "b", "t.x", temporary), "body")
	template.DeadLetter = pick(w, "", "", "b", temporary)
	template.Topic, template.NonPersistent = template.To == "t.x", pick(w, false, false, true)
	template.Priority, template.DedupID = pick(w, 4, 4, 0, 9), pick(w, "", "", "", "x")
	template.Delay, template.TTL = pick(w, 0, 0, 0, 2*time.Second), pick(w, 0, 0, 0, 3*time.Second)
	// Long runs fill pages: of one lane, or of the rotation.
	keys, first := pick(w, 1, 1, 3, 400), pick(w, 0, 1)
	for i := range pick(w, 1, 1, 1, 3, 400) {
		template.Key = strings.TrimLeft(fmt.Sprint(first+i%keys), "0")
		p.Messages = append(p.Messages, template)
	}
	if pick(w, true, false, false, false) {
		id, tags := w.leases(owner)
		for _, tag := range tags {
			p.Acks = append(p.Acks, fsm.Ack{Consumer: id, Tag: tag})
		}
	}
	return p
}

func (w *world) quotaCommand() fsm.Command {
	switch pick(w, "acquire", "acquire", "withdraw", "release") {
	case "withdraw":
		return &fsm.Withdraw{Ticket: w.tickets - min(w.tickets, pick[uint64](w, 0, 1, 2, 5))}
	case "release":
		return &fsm.Release{Permit: pick(w, append(w.permits, 0)...), Result: limits.Failed}
	}
	return &fsm.Acquire{
		Quotas: pick(w, []string{"slots"}, []string{"keyed", "slots"}, []string{"rate", "keyed"}),
		Key:    pick(w, "", "1"), N: pick[int64](w, 1, 1, 2), Patience: pick(w, 0, time.Minute), Detached: pick(w, true, false),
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
	}
}
