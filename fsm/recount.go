package fsm

import (
	"iter"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// Counted is a meter beside the sum of the messages that it stands for.
type Counted struct {
	Used    int64 `json:"used"`
	Counted int64 `json:"counted"`
}

// Recount compares the accounts with the messages that are really stored.
type Recount struct {
	Store    Counted `json:"store"`
	Temp     Counted `json:"temp"`
	Metadata Counted `json:"metadata"`
	// Acked is the messages that only keep_acked holds.
	Acked Counted `json:"acked"`
	// Purging says that messages are still being discarded, or put into subscriptions. They are used, and not counted.
	Purging bool `json:"purging"`
	// MissingBodies counts the messages in queues whose content is gone.
	MissingBodies int64 `json:"missing_bodies"`
	// WrongQueues names those whose own counts differ from what they hold.
	WrongQueues []destination.Name `json:"wrong_queues"`
	// Agrees says that nothing above is amiss.
	Agrees bool `json:"agrees"`
}

// Recount reads every message from disk, in memory that does not grow with their number. So it is
// for a machine that nobody waits for.
func (m *Machine) Recount(disk *store.Disk) Recount {
	r := Recount{Purging: m.root.purging > 0 || m.jobs.stored.Len() > 0 || m.branches.committing(), WrongQueues: []destination.Name{}}
	r.Store.Used, r.Temp.Used = m.root.usage.Used()
	r.Acked.Used = m.root.usage.History().Int64()
	reader := store.BodyReader{Disk: disk}
	defer reader.Close()
	// A message that n subscriptions share is met n times and charged once.
	type group struct {
		meter   *Counted
		holders int
	}
	sums := map[group]int64{}
	for _, q := range m.queues.table.Sorted() {
		counts, bytes := map[queue.State]int64{}, map[queue.State]int64{}
		for held := range messagesOf(q.View(m.env)) {
			if _, _, content := reader.Read(new(m.messages.bodies.Locate(held.Ref.ID))); content == nil {
				r.MissingBodies++
			}
			counts[held.State]++
			size, holders := held.Ref.Size.Int64(), m.messages.holders(&held.Ref, held.State == queue.Acked)
			bytes[held.State] += size
			switch {
			case held.State == queue.Acked && holders.count == 0:
				sums[group{&r.Acked, holders.kept}] += size
			case held.State == queue.Acked:
			case held.Ref.Is(queue.NonPersistent):
				sums[group{&r.Temp, holders.count}] += size
			default:
				sums[group{&r.Store, holders.count}] += size
			}
		}
		if counts[queue.Ready] != q.Ready() || counts[queue.Delayed] != q.Delayed() || counts[queue.Unacked] != q.Unacked() ||
			counts[queue.Acked] != q.History.Len() || bytes[queue.Ready]+bytes[queue.Delayed]+bytes[queue.Unacked] != q.Bytes().Int64() {
			r.WrongQueues = append(r.WrongQueues, q.Name)
		}
	}
	r.MissingBodies += m.branches.recount(func(ref *queue.Ref) {
		g := group{&r.Store, m.messages.holders(ref, false).count}
		if ref.Is(queue.NonPersistent) {
			g.meter = &r.Temp
		}
		sums[g] += ref.Size.Int64()
	})
	for g, sum := range sums {
		g.meter.Counted += sum / int64(g.holders)
	}
	metadataAgrees := m.recountMetadata(&r.Metadata)
	agrees := func(c Counted) bool { return c.Counted == c.Used || r.Purging && c.Counted < c.Used }
	r.Agrees = metadataAgrees && agrees(r.Store) && agrees(r.Temp) && agrees(r.Acked) && r.MissingBodies == 0 && len(r.WrongQueues) == 0
	return r
}

func (m *Machine) recountMetadata(sum *Counted) (agrees bool) {
	totals, ofQueues := m.store.Reweigh(), m.root.usage.MetadataMeter(account.QueueMetadata)
	totals[ofQueues] = totals[ofQueues].Plus(m.feeds.recountReserved())
	for kind := range account.MetadataKinds {
		meter := m.root.usage.MetadataMeter(kind)
		totals[meter] = totals[meter].Plus(m.branches.held[account.MetadataID(kind)])
	}
	agrees = true
	for meter, total := range totals {
		sum.Used, sum.Counted = sum.Used+meter.Int64(), sum.Counted+total.Int64()
		agrees = agrees && *meter == total
	}
	return agrees
}

func messagesOf(q queue.View) iter.Seq[queue.Held] {
	return func(yield func(queue.Held) bool) {
		for walk := (queue.Scope{States: queue.States()}).Walk(nil); !walk.Done(); {
			for _, held := range walk.Step(q) {
				if !yield(held) {
					return
				}
			}
		}
	}
}
