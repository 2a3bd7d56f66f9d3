package fsm_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// TestLongWorkLooksAtomic holds the machine to a model in which each command takes effect at once. So a
// queue gets exactly the messages that were published while it existed, each key's in order, and those
// that a consumer leaves come back ahead of the rest.
func TestLongWorkLooksAtomic(t *testing.T) {
	forSeeds(t, testkit.Size(1, 2), func(tr *trial) {
		o := newOrder(tr)
		for range 60 {
			o.step()
		}
		o.finish()
	})
}

// inbox is the model of one queue, which has at most one consumer.
type inbox struct {
	name   destination.Name
	kind   queue.Kind
	exists bool
	died   bool
	// ready has each key's ids in order.
	ready map[queue.Key][]uint64
	// consumer is zero if there is none.
	consumer queue.ConsumerID
	leased   []fsm.Delivery
}

func (in *inbox) deliver(d fsm.Delivery) error {
	if due := in.ready[d.Key]; len(due) == 0 || due[0] != d.Ref.ID {
		return fmt.Errorf("%s delivers message %d of the key %q, where %v are next", in.name, d.Ref.ID, d.Key, due[:min(len(due), 5)])
	}
	in.ready[d.Key] = in.ready[d.Key][1:]
	in.leased = append(in.leased, d)
	return nil
}

func (in *inbox) detach() {
	returned := map[queue.Key][]uint64{}
	for _, d := range in.leased {
		returned[d.Key] = append(returned[d.Key], d.Ref.ID)
	}
	for key, ids := range returned {
		in.ready[key] = append(ids, in.ready[key]...)
	}
	if in.consumer, in.leased = (queue.ConsumerID{}), nil; in.kind == queue.Subscriber {
		in.delete()
	}
}

func (in *inbox) delete() { *in = inbox{name: in.name, kind: in.kind, ready: map[queue.Key][]uint64{}} }

func (in *inbox) owed() error {
	for key, ids := range in.ready {
		if len(ids) > 0 {
			return fmt.Errorf("%s never delivers message %d of the key %q", in.name, ids[0], key)
		}
	}
	return nil
}

type order struct {
	*trial
	inboxes   []*inbox
	owner     uint64
	consumers uint64
	// pending is what the entry under way does to the model, if its command is accepted.
	pending func(fsm.Answer)
}

func newOrder(tr *trial) *order {
	o := &order{trial: tr, owner: 1}
	tr.observe, tr.audited = o.observe, math.MaxInt32
	for _, name := range among[destination.Name]("plain", "Consumer.a.VirtualTopic.x", "a@t.x", "z@t.x", "m@t.*", "m@t.y,VirtualTopic.x", "own@t.x", "own@>") {
		in := &inbox{name: name}
		if in.delete(); name.Base() == "own" {
			in.kind = queue.Subscriber
		} else if name.IsSubscription() {
			in.kind = queue.Durable
		}
		o.inboxes = append(o.inboxes, in)
	}
	// Bystanders make t.x wide, and lie between the queues of the model in the order of names.
	var bystanders []fsm.Command
	for i := range pick(tr, 0, 300, 300) {
		name := destination.Subscription(fmt.Sprintf("%c%d", 'a'+i%26, i), pick[destination.Name](tr, "t.x", "t.x", "*.x"))
		bystanders = append(bystanders, &fsm.Subscribe{Consumer: uint64(i + 1), Queue: name, Kind: queue.Durable})
	}
	tr.run(math.MaxUint32, bystanders...)
	return o
}

func (o *order) observe(effects *fsm.Effects) {
	if a := effects.Answers; o.pending != nil && len(a) == 1 && a[0].Refusal == nil && !a[0].Blocked {
		o.pending(a[0])
	} else if o.pending != nil {
		o.Fatalf("a command has the answers %+v, %v", a, a[0].Refusal)
	}
	o.pending = nil
	for _, d := range effects.Deliveries {
		at := slices.IndexFunc(o.inboxes, func(in *inbox) bool { return in.consumer == d.Consumer })
		if at < 0 {
			o.Fatalf("message %d goes to the consumer %v, which has ended", d.Ref.ID, d.Consumer)
		}
		o.must(o.inboxes[at].deliver(d))
	}
}

func (o *order) do(command fsm.Command, effect func(fsm.Answer)) {
	o.pending = effect
	o.run(o.owner, command)
}

func (o *order) step() {
	o.now += int64(pick(o, 0, time.Millisecond, time.Minute))
	in := pick(o, append(o.inboxes, o.inboxes[0], o.inboxes[0])...)
	switch choice := o.IntN(20); {
	case choice < 5:
		o.publish()
	case choice == 5:
		ended := o.owner
		o.owner++
		for _, in := range o.inboxes {
			in.detach()
		}
		o.apply(among(ended), 0)
	case choice == 6:
		o.run(o.owner, pick[fsm.Command](o, &fsm.RaiseLevel{Level: codec.Latest}, setPolicy(o, `queues: {">": {prefetch: 5}}`), setPolicy(o, `{}`)))
		o.restored.restore()
	case choice == 7 && in.exists:
		o.do(&fsm.Manage{Queue: in.name, Action: fsm.Purge}, func(fsm.Answer) { clear(in.ready) })
	case choice == 8 && in.exists:
		o.do(&fsm.Manage{Queue: in.name, Action: fsm.Delete}, func(fsm.Answer) { in.delete() })
	case in.consumer.Number == 0:
		o.subscribe(in, pick(o, 0, 5, 1_000_000, 1_000_000))
	case choice < 16:
		// A consumer that dies holding one message fails it, and a retry gives up its place. A second death
		// would make suspects, which take an entry each.
		seen := pick(o, 0, math.MaxUint64, uint64(len(in.leased)/2))
		died := seen == math.MaxUint64 && len(in.leased) > 1 && !in.died
		in.died = in.died || died
		o.do(&fsm.Detach{Consumer: in.consumer.Number, Died: died, Seen: seen}, func(fsm.Answer) { in.detach() })
		if o.oneIn(2) {
			o.subscribe(in, pick(o, 5, 1_000_000))
		}
	default:
		o.ack(in, o.IntN(len(in.leased)+1), pick(o, 5, 1_000_000))
	}
}

func (o *order) publish() {
	to := pick(o, destination.Destination{Name: "plain"}, destination.Destination{Name: "VirtualTopic.x", Topic: true},
		destination.Destination{Name: "t.y", Topic: true}, destination.Destination{Name: "t.x", Topic: true}, destination.Destination{Name: "t.x", Topic: true})
	p, keys, count := new(fsm.Publish), pick(o, 1, 3, 50), pick(o, 1, 3, 30)
	if to.Name != "t.x" && o.oneIn(3) {
		count = pick(o, 1000, 10_000)
	}
	for i := range count {
		p.Messages = append(p.Messages, logged(message.Message{To: to.Name, Topic: to.Topic, Key: fmt.Sprint(i % keys)}))
	}
	o.do(p, func(a fsm.Answer) {
		for _, in := range o.inboxes {
			if !to.Feeds(in.name) || to.Topic && !in.exists {
				continue
			}
			in.exists = true
			for i, m := range p.Messages {
				in.ready[queue.Key(m.Key)] = append(in.ready[queue.Key(m.Key)], a.ID+uint64(i))
			}
		}
	})
}

func (o *order) subscribe(in *inbox, window int) {
	o.consumers++
	o.do(&fsm.Subscribe{Consumer: o.consumers, Queue: in.name, Kind: in.kind, Credit: credit(window)}, func(fsm.Answer) {
		in.exists, in.consumer = true, queue.ConsumerID{Owner: o.owner, Number: o.consumers}
	})
}

func (o *order) ack(in *inbox, n, window int) {
	settle := &fsm.Settle{Consumer: in.consumer.Number, Credit: credit(window)}
	for _, d := range in.leased[:n] {
		settle.Tags = append(settle.Tags, d.Tag)
	}
	o.do(settle, func(fsm.Answer) { in.leased = in.leased[n:] })
}

func (o *order) finish() {
	for _, in := range o.inboxes {
		if in.consumer.Number == 0 {
			o.subscribe(in, 0)
		}
		for more := true; more; more = len(in.leased) > 0 {
			o.ack(in, len(in.leased), 1_000_000)
			o.now += int64(time.Hour)
			o.catchUp()
		}
		o.must(in.owed())
	}
	o.compareStates()
}
