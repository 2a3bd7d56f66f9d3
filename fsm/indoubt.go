package fsm

import (
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// InDoubt describes a branch that is prepared or heuristic. It stays good.
type InDoubt struct {
	Xid        Xid
	State      BranchState
	User, Work string
	// Since is when it was prepared.
	Since          sat.Time
	Messages, Acks int
	Bytes          sat.Size
	// To has the first few destinations of its messages, and From the first few queues whose messages it holds.
	To, From []destination.Name
}

func (p *prepared) describe() InDoubt {
	d := InDoubt{Xid: p.xid, State: p.state, User: p.user, Work: p.work, Since: p.at, Messages: p.messages, Acks: p.acks, Bytes: p.bytes, To: p.to}
	for i := range p.escrows[:min(len(p.escrows), namedDestinations)] {
		if name := p.escrows[i].name; !slices.Contains(d.From, name) {
			d.From = append(d.From, name)
		}
	}
	return d
}

// InDoubt lists them all, in the order of their Xids.
func (v View) InDoubt() []InDoubt {
	all := make([]InDoubt, 0, v.m.branches.inDoubt.Len())
	for _, p := range v.m.branches.inDoubt.Sorted() {
		all = append(all, p.describe())
	}
	return all
}

// IsPrepared reports whether a branch awaits its decision.
func (v View) IsPrepared(xid Xid) bool {
	p := v.m.branches.inDoubt.Peek(xid)
	return p != nil && p.state == Prepared
}

// Doubt is what prepared branches hold of one queue.
type Doubt struct {
	// Branches counts those that send to it or hold its messages, and Since is when the first was prepared.
	Branches int
	Since    sat.Time
	Acks     int
	Room     sat.Size
}

// DoubtOf looks through the branches that were prepared before a time.
func (v View) DoubtOf(name destination.Name, before sat.Time) (d Doubt) {
	own, fed := account.QueueID(name), account.QueueID(name)
	if source, is := name.FedFrom(); is {
		fed = audienceID(source)
	}
	for _, p := range v.m.branches.inDoubt.Sorted() {
		if !p.at.Before(before) {
			continue
		}
		was := d
		for i := range p.escrows {
			if e := &p.escrows[i]; e.name == name && e.peek(v.m) != nil {
				d.Acks += e.leases.Len()
			}
		}
		for _, claim := range p.room {
			if claim.MeterID == own || claim.MeterID == fed {
				d.Room.Add(claim.Amount)
			}
		}
		if d != was || p.state == Prepared && slices.Contains(p.to, name) {
			d.Branches, d.Since = d.Branches+1, sat.Earliest(d.Since, p.at)
		}
	}
	return d
}

// recount visits what only branches in doubt hold: their staged messages, and the acked ones of queues that have been
// deleted. It counts the messages that should be staged and are not.
func (bs *branches) recount(visit func(*queue.Ref)) (missing int64) {
	for _, p := range bs.inDoubt.Sorted() {
		for i := range p.escrows {
			if e := &p.escrows[i]; e.peek(bs.m) == nil {
				for lease := range e.leases.Leases() {
					visit(&lease.Ref)
				}
			}
		}
		if p.state != Prepared || p.messages == 0 {
			continue
		}
		s := bs.staged.Peek(p.xid)
		if s == nil {
			missing += int64(p.messages)
			continue
		}
		for _, msg := range s.read() {
			ref := queue.Ref{Size: msg.Size}
			if msg.NonPersistent {
				ref.Flags = queue.NonPersistent
			}
			visit(&ref)
		}
	}
	return missing
}

// committing reports whether a branch still holds the room of messages that have gone out.
func (bs *branches) committing() bool {
	return slices.ContainsFunc(bs.inDoubt.Sorted(), func(p *prepared) bool { return p.committing })
}
