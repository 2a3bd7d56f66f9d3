package fsm

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// demand appends the room that a publish needs, less what its acks free, a claim to a meter.
func (p *Publish) demand(m *Machine, claims []account.Claim) []account.Claim {
	claims, needsRoom := m.branches.demand(p, claims)
	if !needsRoom {
		return claims
	}
	plain := len(p.Messages) == 1 && len(p.Acks) == 0
	var topics map[destination.Name]load
	if !plain {
		topics = map[destination.Name]load{}
	}
	for i := range p.Messages {
		if msg := &p.Messages[i]; m.messages.duplicate(msg) == 0 {
			claims = msg.demand(m, p.User, claims, topics)
		}
	}
	if claims = p.demandMetadata(m, claims); plain {
		return claims
	}
	for topic, l := range topics {
		claims = l.demand(m, topic, claims)
	}
	counted := make(map[Ack]bool, len(p.Acks))
	for _, ack := range p.Acks {
		if lease := m.queues.lease(ack); lease != nil && !counted[ack] {
			counted[ack] = true
			ref, freed := &lease.Ref, lease.Ref.Size.Negated()
			name := m.queues.consumers.Peek(ack.Consumer).Queue
			claims = append(claims, account.Claim{MeterID: account.QueueID(name), Amount: freed})
			if lease.Key != "" && m.queues.peek(name).Policy().KeyLimit > 0 {
				claims = append(claims, account.Claim{MeterID: account.KeyID(name, string(lease.Key)), Amount: freed})
			}
			if m.messages.holders(ref, false).count == 1 {
				claims = append(claims, account.Claim{MeterID: account.UsageID(ref.Is(queue.NonPersistent)), Amount: freed})
			}
		}
	}
	return account.Sum(claims)
}

// load is what a publish has for one topic.
type load struct {
	messages int
	bytes    sat.Size
}

func (l load) demand(m *Machine, topic destination.Name, claims []account.Claim) []account.Claim {
	r := m.routes.To(destination.Destination{Name: topic, Topic: true})
	if width := r.Width(); width > 1 && m.env.Stepwise() {
		meters := m.accounts.Meters
		claim := meters.FanOutClaim(topic, sat.SizeOf(width).Times(l.messages), max(len(r.Audiences)-freePushes, 0))
		if claims = append(claims, claim); width > narrow && !meters.Read(claim.MeterID).Fits(1) {
			return claims // it must wait, so spare the look at every cap
		}
	}
	return m.caps.claim(m, topic, l.bytes, claims)
}

// demand leaves the caps of a topic's queues to the caller, if that sums the bytes by topic.
func (m *Message) demand(machine *Machine, user string, claims []account.Claim, topics map[destination.Name]load) []account.Claim {
	ends, stored := machine.ends(m), false
	var quotas []string
	if machine.forwards(m) {
		quotas = machine.queues.route(m.Destination()).Policy.PublishQuotas
	}
	for _, end := range ends {
		r := machine.queues.route(end)
		if !stored && (!end.Topic || len(r.Audiences) > 0) {
			claims, stored = append(claims, account.Claim{MeterID: account.UsageID(m.NonPersistent), Amount: m.Size}), true
		}
		claims, quotas = m.demandAt(machine, end, r.Policy, claims, topics), union(quotas, r.Policy.PublishQuotas)
	}
	if len(ends) > narrow { // so that the node proposes no more at once than an entry takes
		claims = append(claims, machine.accounts.Meters.FanOutClaim(m.To, sat.Size{}, len(ends)-freeQueues))
	}
	for _, name := range quotas {
		claims = append(claims, machine.accounts.Quotas.Claim(name, cmp.Or(m.Account, m.Key), user, m.Size))
	}
	return claims
}

// union alters neither list.
func union(a, b []string) []string {
	if len(a) == 0 {
		return b
	}
	for _, name := range b {
		if !slices.Contains(a, name) {
			a = append(slices.Clip(a), name)
		}
	}
	return a
}

// demandAt appends the claims to the limits of one place where the message comes to rest.
func (m *Message) demandAt(machine *Machine, to destination.Destination, policy *queue.Policy, claims []account.Claim, topics map[destination.Name]load) []account.Claim {
	switch limit, _ := policy.Cap(); {
	case to.Topic && topics != nil:
		topics[to.Name] = load{topics[to.Name].messages + 1, topics[to.Name].bytes.Plus(m.Size)}
	case to.Topic:
		claims = load{1, m.Size}.demand(machine, to.Name, claims)
	case limit > 0:
		claims = append(claims, account.Claim{MeterID: account.QueueID(to.Name), Amount: m.Size})
	}
	switch {
	case m.Key == "":
	case to.Topic:
		for _, name := range machine.caps.keyLimited(machine, to.Name) {
			claims = append(claims, account.Claim{MeterID: account.KeyID(name, m.Key), Amount: m.Size})
		}
	case policy.KeyLimit > 0:
		claims = append(claims, account.Claim{MeterID: account.KeyID(to.Name, m.Key), Amount: m.Size})
	}
	return claims
}

// demandMetadata appends claims only near the limit, where it matters which keys are new.
func (p *Publish) demandMetadata(m *Machine, claims []account.Claim) []account.Claim {
	if !m.env.Stepwise() {
		return claims
	}
	meters := m.accounts.Meters
	queues, dedups := p.weigh(m, false)
	if (!queues.Exceeds(0) || meters.Roomy(account.QueueMetadata, queues)) && (!dedups.Exceeds(0) || meters.Roomy(account.DedupMetadata, dedups)) {
		return claims
	}
	queues, dedups = p.weigh(m, true)
	for _, ack := range p.Acks {
		if lease := m.queues.lease(ack); lease != nil {
			queues.Sub(sat.SizeOf(lease.Ref.Weight() + queue.KeyWeight(lease.Key) + queue.TimerWeight(lease.Key)))
		}
	}
	if queues.Exceeds(0) {
		claims = append(claims, account.Claim{MeterID: account.MetadataID(account.QueueMetadata), Amount: queues})
	}
	if dedups.Exceeds(0) {
		claims = append(claims, account.Claim{MeterID: account.MetadataID(account.DedupMetadata), Amount: dedups})
	}
	return claims
}

// weigh sums the metadata that a publish adds. Unless it is to look, it takes every key for new.
func (p *Publish) weigh(m *Machine, look bool) (queues, dedups sat.Size) {
	lanes := p.newLanes()
	for i := range p.Messages {
		msg, width, newKey := &p.Messages[i], 1, lanes.add(&p.Messages[i])
		if look && m.messages.duplicate(msg) != 0 {
			continue
		}
		if msg.Topic || m.forwards(msg) {
			width = m.holdersOf(msg).count
		} else if look && newKey {
			q := m.queues.peek(msg.To)
			newKey = q == nil || !q.View(m.env).HasLane(queue.Key(msg.Key))
		}
		queues.Add(msg.weight(width, newKey).Times(width))
		if msg.DedupID != "" {
			dedups.Add(sat.SizeOf(weighDedup(len(msg.To)+len(msg.DedupID), nil)))
		}
	}
	return queues, dedups
}

// weight is the metadata that a message adds to each of so many queues.
func (m *Message) weight(width int, newKey bool) sat.Size {
	weight, key := int(m.surplus())+len(m.Account), queue.Key(m.Key)
	if width > 1 {
		weight += queue.RefWeight
	}
	if d := m.Death; d != nil {
		weight += len(d.Origin) + len(d.Reason)
	}
	if newKey {
		weight += queue.KeyWeight(key)
	}
	if m.Delay > 0 || m.TTL > 0 {
		weight += queue.TimerWeight(key)
	}
	if m.Delay > 0 {
		weight += queue.LocatorWeight(key)
	}
	return sat.SizeOf(weight)
}

// lanes is the keys that a transaction has named so far. It is nil for a single message.
type lanes map[laneOf]struct{}

type laneOf struct {
	destination.Destination
	key string
}

func (p *Publish) newLanes() lanes {
	if len(p.Messages) > 1 {
		return lanes{}
	}
	return nil
}

// add reports whether a message has a key, and is the first with it.
func (ls lanes) add(msg *Message) bool {
	if msg.Key == "" || ls == nil {
		return msg.Key != ""
	}
	before := len(ls)
	ls[laneOf{msg.Destination(), msg.Key}] = struct{}{}
	return len(ls) > before
}
