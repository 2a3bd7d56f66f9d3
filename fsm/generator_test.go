package fsm_test

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

var (
	temporary   = destination.Temporary("q")
	longestName = destination.Name(strings.Repeat("n", destination.MaxLength))
	wildNumbers = []int64{0, -1, 10, 256, math.MinInt64, math.MaxInt64, math.MaxInt64/2 + 1}
	longestKey  = strings.Repeat("k", 1024)
)

// generator draws one kind of command, as a node might propose it.
type generator struct {
	weight int
	draw   func(w *world, owner uint64) fsm.Command
}

var generators = []generator{
	{12, (*world).publish},
	{8, (*world).subscribe},
	{12, (*world).settle},
	{5, (*world).fault},
	{6, (*world).pickSpots},
	{6, (*world).acquire},
	{5, (*world).changePolicy},
	{3, func(w *world, owner uint64) fsm.Command {
		return &fsm.Detach{Consumer: w.consumer(owner).Number, Died: w.oneIn(2), Seen: pick[uint64](w, 0, 2, math.MaxUint64), Started: pick(w, 0, 0, 0, 2, 100)}
	}},
	{3, func(w *world, _ uint64) fsm.Command {
		return &fsm.Manage{
			Queue: w.queue(), Action: pick(w, fsm.Pause, fsm.Resume, fsm.Purge, fsm.Delete, fsm.Redrive),
			Limit: value[int64](w, among[int64](50), 1, math.MaxInt64), Key: pick[queue.Key](w, "", "", "1", "2"), IfUnused: w.oneIn(5),
		}
	}},
	{2, (*world).changeSchedule},
	{3, (*world).occur},
	{3, (*world).fire},
	{4, (*world).auditedAct},
	{2, (*world).startOperation},
	{5, (*world).advanceOperation},
	{1, (*world).withdraw},
	{3, (*world).release},
	{1, (*world).resetQuota},
	{2, (*world).assign},
	{1, (*world).migrate},
	{2, (*world).enlist},
	{5, (*world).prepare},
	{4, (*world).complete},
	{2, func(w *world, _ uint64) fsm.Command {
		return &fsm.Register{Session: pick[uint64](w, 1, 2), Ephemeral: w.ephemeral(), User: w.user(), TakeOver: w.oneIn(2)}
	}},
	{1, func(w *world, _ uint64) fsm.Command {
		return &fsm.Unregister{Session: pick[uint64](w, 1, 2), Ephemeral: pick(w, w.ephemeral(), fsm.Ephemeral{})}
	}},
	{1, func(w *world, _ uint64) fsm.Command {
		size := func() int64 { return value[int64](w, among[int64](0, 1<<30), 1, 5000, math.MaxInt64) }
		return &fsm.ReportDisk{Node: "n", Low: w.oneIn(5), Store: size(), Temp: size()}
	}},
	{1, func(w *world, _ uint64) fsm.Command {
		meter := pick(w, account.UsageID(false), account.UsageID(true), account.QueueID(w.queue()))
		return &fsm.Earmark{Claim: account.Claim{MeterID: meter, Amount: sat.SizeOf(value(w, among(0, 100), 32<<20))}}
	}},
	{1, func(w *world, _ uint64) fsm.Command {
		rights := pick(w, access.All(), access.Rights{}, access.Rights{Publish: []string{"a", "t.>"}})
		return &fsm.SetUser{User: fsm.User{Name: w.user(), Hash: pick(w, "", "hash"), Rights: rights}, IfFirst: w.oneIn(3)}
	}},
	{1, func(w *world, _ uint64) fsm.Command { return &fsm.RemoveUser{Name: w.user()} }},
	{1, func(w *world, _ uint64) fsm.Command {
		return &fsm.RaiseLevel{Level: codec.Level(w.IntN(int(codec.Latest) + 1))}
	}},
}

func (w *world) queue() destination.Name { return value(w, w.queues, longestName, "b") }

func (w *world) plainQueue() destination.Name { return w.queue().Base() }

func (w *world) user() string {
	return value(w, among("ann", "ann", "ann", "bob"), "", string(longestName))
}

func (w *world) delay(usual ...time.Duration) time.Duration {
	return value(w, usual, 1, limits.MaxDuration, 100*year)
}

func (w *world) ephemeral() fsm.Ephemeral {
	return pick(w, fsm.Ephemeral{Name: value(w, among("app"), longestKey)},
		fsm.Temporary(destination.Destination{Name: temporary, Topic: w.oneIn(3)}))
}

// consumer is one of the owner's, which may have ended. Recent ones are likelier.
func (w *world) consumer(owner uint64) queue.ConsumerID {
	for _, id := range slices.Backward(w.consumers) {
		if id.Owner == owner && w.oneIn(2) {
			return id
		}
	}
	return queue.ConsumerID{Owner: owner, Number: 1}
}

func (w *world) newConsumer(owner uint64) queue.ConsumerID {
	id := queue.ConsumerID{Owner: owner, Number: uint64(len(w.consumers) + 1)}
	w.consumers = append(w.consumers, id)
	return id
}

// takeTags gives up a run of a consumer's leases, no more than a node would settle at once.
func (w *world) takeTags(id queue.ConsumerID) []uint64 {
	held := w.leased[id]
	from := w.IntN(len(held)+1) * w.IntN(2)
	to := from + w.IntN(min(len(held)-from, 10_000)+1)
	tags := slices.Clone(held[from:to])
	w.leased[id] = slices.Delete(held, from, to)
	return tags
}

func (w *world) credit() queue.Credit {
	return queue.Credit{
		Messages: value(w, among(0, 1, 3, 20, 200), math.MaxInt32),
		Workers:  value(w, among(1, 3), math.MaxInt32),
		Bytes:    value(w, among[int64](30, 1<<20, 1<<20), math.MaxInt64),
	}
}

func (w *world) subscribe(owner uint64) fsm.Command {
	id := w.newConsumer(owner)
	s := &fsm.Subscribe{Consumer: id.Number, Queue: w.queue(), Credit: w.credit(), IfExists: w.oneIn(10), Client: pick(w, "", "ann")}
	if w.oneIn(3) {
		topics := value(w, among("t.*", pick(w, w.topics...), "t.x,t.>"), ">", destination.List(longestName, "*.*", "t.x"))
		s.Queue, s.Kind = destination.Subscription(fmt.Sprint("own", id.Number), topics), queue.Subscriber
	} else if s.Queue.IsSubscription() {
		s.Kind = queue.Durable
	}
	s.Traits = queue.Traits{Exclusive: w.oneIn(5), Sticky: w.oneIn(2), Selective: w.oneIn(3)}
	s.Retroactive = w.oneIn(2)
	s.Traits.Priority, s.Traits.Prefetch = pick[int8](w, 0, 0, 0, -1, 5, math.MaxInt8), pick(w, 0, 2, 100)
	if w.oneIn(3) {
		s.Selector = queue.NewSelector(value(w, among("x = 1", "x = 2"), "x = '"+longestKey+"'"), selector.Strict)
		s.Selects, s.Virtual = s.Kind == queue.Durable && w.oneIn(2), s.Kind == queue.Durable && w.oneIn(4)
	}
	if s.Traits.Selective {
		w.choosers = append(w.choosers, id)
	}
	return s
}

func (w *world) settle(owner uint64) fsm.Command {
	id := w.consumer(owner)
	return &fsm.Settle{Consumer: id.Number, Tags: w.takeTags(id), Credit: w.credit(), Ending: queue.Ending{
		Verdict: pick(w, queue.Done, queue.Failed, queue.Verdict(w.IntN(int(queue.Expired)+1))), Started: w.oneIn(2),
		Took: w.delay(0, time.Second), Delay: w.delay(0, time.Second, time.Minute),
		Reason: value(w, among("", "why"), longestKey[:512]), DeadLetter: pick(w, "", "", w.plainQueue()),
	}}
}

// fault fails some of a consumer's leases, which it keeps.
func (w *world) fault(owner uint64) fsm.Command {
	id := w.consumer(owner)
	held := w.leased[id]
	tags := slices.Clone(held[:w.IntN(min(len(held), 10_000)+1)])
	return &fsm.Settle{Consumer: id.Number, Tags: tags, Credit: w.credit(), Ending: queue.Ending{
		Verdict: pick(w, queue.Faulted, queue.Repeated), Took: w.delay(0, time.Second),
	}}
}

// pickSpots names a run of the messages that have been ready, or every few of them.
func (w *world) pickSpots(owner uint64) fsm.Command {
	p := &fsm.Pick{Consumer: w.consumer(owner).Number, Looked: pick[uint64](w, 0, 300, math.MaxUint32)}
	if len(w.choosers) > 0 {
		p.Consumer = pick(w, w.choosers...).Number
	}
	stride := pick(w, 1, 1, 7)
	for i := w.IntN(len(w.arrivals) + 1); i < len(w.arrivals) && len(p.Spots) < 300; i += stride {
		p.Spots = append(p.Spots, w.arrivals[i])
	}
	return p
}

func (w *world) startOperation(uint64) fsm.Command {
	return &fsm.StartOperation{
		Name: fmt.Sprint(w.IntN(30)), Queue: w.queue(), Verb: fsm.OperationVerb(w.IntN(int(fsm.ReplayEach) + 1)), To: w.queue(),
		Filter: fsm.Filter{Count: pick[int64](w, 0, 0, 3), State: pick(w, "", queue.Acked)},
	}
}

// advanceOperation names a run of a queue's messages, or every few of them. Some will have moved by its turn.
func (w *world) advanceOperation(uint64) fsm.Command {
	running := w.view().RunningOperations()
	if len(running) == 0 {
		return new(fsm.AdvanceOperation)
	}
	o, _ := w.view().Operation(pick(w, running...))
	a := &fsm.AdvanceOperation{Name: o.Name, Number: o.Number, Last: w.oneIn(5), Stop: value(w, among[refusal.Code](""), refusal.Canceled)}
	all, stride := w.steady.search(o.Queue, queue.Scope{States: queue.States()}, nil), pick(w, 1, 1, 2, 7)
	for i := w.IntN(len(all)+1) / pick(w, 1, 100); i < len(all) && len(a.Targets) < fsm.MaxTargets; i += stride {
		a.Targets = append(a.Targets, all[i].Position())
	}
	return a
}

// logged is a message as a node puts it in the log, with its true size.
func logged(given message.Message) (m fsm.Message) {
	m.Set(&given)
	return m
}

func (w *world) publish(owner uint64) fsm.Command {
	w.seq++
	p := &fsm.Publish{User: w.user(), MayBlock: w.oneIn(2), Stream: fsm.Stream{
		Producer: value(w, among("", "p", "q"), longestKey[:128]), Seq: max(w.seq, 3) - pick[uint64](w, 0, 0, 2), Seen: pick(w, 0, w.seq/2),
		After: value(w, among[uint64](0), w.seq-1), Skipped: value(w, among[refusal.Code](""), refusal.TooLarge), Age: value(w, among[time.Duration](0), time.Second, time.Hour),
	}}
	p.Unordered = p.Producer == "q"
	m := message.Message{
		To: w.plainQueue(), Body: make([]byte, value(w, among(4), 0, 3000)), NonPersistent: w.oneIn(4), Priority: pick(w, 4, 4, 0, 9),
		DeadLetter: pick(w, "", "", w.plainQueue()),
	}
	if m.Topic = w.oneIn(3); m.Topic {
		m.To = value(w, w.topics, longestName)
	}
	if w.oneIn(3) {
		m.Delay, m.At = w.delay(0, 2*time.Second), value(w, among[int64](0), 1, 1<<41, 1<<62)
	}
	if w.oneIn(3) {
		m.TTL = w.delay(3*time.Second, 30*24*time.Hour)
	}
	// Long runs fill pages: of one lane, or of the rotation.
	keys, first, dedups := pick(w, 1, 1, 3, 400), pick(w, 0, 1), pick(w, 0, 0, 0, 1, 400)
	padding, headers := value(w, among(""), longestKey[3:]), pick(w, 0, 1)
	m.Unrouted = w.oneIn(20)
	ttls := pick(w, among(m.TTL), among(m.TTL), among(0, 2*time.Second, time.Minute))
	for i := range pick(w, 1, 1, 1, 1, 3, 3, 70, 400) {
		m.TTL, m.Grouping = pick(w, ttls...), pick(w, message.Keyed, message.Grouped, message.Ungrouped, message.EndsGroup)
		if m.Key = padding + strings.TrimLeft(fmt.Sprint(first+i%keys), "0"); dedups > 0 {
			m.DedupID = fmt.Sprint(padding, i%dedups)
		}
		m.Headers = []message.Header{{Name: "x", Value: fmt.Sprint(i % 3)}}[:headers]
		p.Messages = append(p.Messages, logged(m))
		w.view().Trial(&p.Messages[i]).Run(&p.Messages[i], jmsmodel.Published)
		if m.Grouping >= message.Grouped {
			p.Messages[i].Account = pick(w, "", "1", "acme")
		}
	}
	if w.oneIn(4) {
		id := w.consumer(owner)
		for _, tag := range w.takeTags(id) {
			p.Acks = append(p.Acks, fsm.Ack{Consumer: id, Tag: tag})
		}
	}
	return p
}

// distort gives one field of a command a value that no node would send. It goes by reflection, so that
// it reaches a new field unasked.
func (w *world) distort(command fsm.Command) {
	v := reflect.ValueOf(command).Elem()
	if p, is := command.(*fsm.Publish); is && !w.oneIn(3) { // most of its fields are in there
		v = reflect.ValueOf(&p.Messages[0]).Elem()
	}
	for {
		switch {
		case v.Type() == reflect.TypeFor[sat.Size]():
			v.Set(reflect.ValueOf(sat.SizeOf(pick(w, wildNumbers...))))
		case v.Kind() == reflect.Struct && v.NumField() > 0:
			v = v.Field(w.IntN(v.NumField()))
			continue
		case v.Kind() == reflect.Slice && v.Len() > 0 && !w.oneIn(4):
			v = v.Index(w.IntN(v.Len()))
			continue
		case !v.CanSet():
		case v.Kind() == reflect.Slice:
			v.Set(pick(w, reflect.Zero(v.Type()), reflect.AppendSlice(v, v)))
		case v.CanInt():
			v.SetInt(pick(w, wildNumbers...))
		case v.CanUint():
			v.SetUint(pick[uint64](w, 0, 1, 2, 10, math.MaxUint64))
		case v.Kind() == reflect.String:
			v.SetString(pick(w, "", "@", "@a", "a@", "a@t.x", "*", "a,b", "\xff", longestKey, string(pick(w, w.queues...))))
		case v.Kind() == reflect.Bool:
			v.SetBool(!v.Bool())
		}
		break
	}
	if v.Kind() == reflect.String || v.Type() == reflect.TypeFor[sat.Size]() {
		w.honest = false
	}
}
