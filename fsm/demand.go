package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/queue"
)

// demand appends the room that a publish needs, less what its acks free, a claim to a meter.
func (p *Publish) demand(m *Machine, claims []account.Claim) []account.Claim {
	for i := range p.Messages {
		if msg := &p.Messages[i]; m.messages.duplicate(msg) == 0 {
			claims = msg.demand(m, p.User, claims)
		}
	}
	if len(p.Messages) == 1 && len(p.Acks) == 0 {
		return claims
	}
	counted := make(map[Ack]bool, len(p.Acks))
	for _, ack := range p.Acks {
		if lease := m.queues.lease(ack); lease != nil && !counted[ack] {
			counted[ack] = true
			ref := &lease.Ref
			claims = append(claims, account.Claim{MeterID: account.QueueID(m.queues.consumers.Peek(ack.Consumer).Queue), Amount: -ref.Size})
			if m.messages.holders(ref) == 1 {
				claims = append(claims, account.Claim{MeterID: account.UsageID(ref.Is(queue.NonPersistent)), Amount: -ref.Size})
			}
		}
	}
	return account.Sum(claims)
}

func (m *Message) demand(machine *Machine, user string, claims []account.Claim) []account.Claim {
	claim := func(meter account.MeterID) { claims = append(claims, account.Claim{MeterID: meter, Amount: m.Size}) }
	r := machine.queues.route(m.Destination())
	if !m.Topic || len(r.Audiences) > 0 {
		claim(account.UsageID(m.NonPersistent))
	}
	if limit, _ := r.Policy.Cap(); limit > 0 && !m.Topic {
		claim(account.QueueID(m.To))
	}
	for _, name := range r.Targets() {
		q := machine.queues.peek(name)
		if limit, _ := q.Policy().Cap(); limit > 0 && q.Kind != queue.Subscriber {
			claim(account.QueueID(name))
		}
	}
	for _, name := range r.Policy.PublishQuotas {
		claims = append(claims, machine.accounts.Quotas.Claim(name, m.Key, user, m.Size))
	}
	return claims
}
