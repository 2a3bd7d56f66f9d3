package fsm

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/route"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// fewCaps is the number of capped queues up to which a publish to a topic claims room in each.
const fewCaps = 16

// caps says which queues' caps a publish to a topic must fit. All of a wide topic's subscriptions gain
// the same bytes, so the one with the least room stands for the rest. Finding it takes a look at
// each, so that is done once for an entry, and once between entries for those who read.
type caps struct {
	byAudience, byTopic map[destination.Name][]destination.Name
	// byName has each topic's queues, for fanning out at once.
	byName map[destination.Name][]destination.Name
	// keyed and keyedByTopic are the first two again, for key_limit.
	keyed, keyedByTopic map[destination.Name][]destination.Name
}

func (cs *caps) forget() { *cs = caps{} }

func isCapped(q *queue.Queue) bool {
	limit, _ := q.Policy().Cap()
	return limit > 0 && q.Kind != queue.Subscriber
}

// joined takes note of a new queue.
func (cs *caps) joined(q *queue.Queue) {
	source, fed := q.Name.FedFrom()
	if !fed {
		return
	}
	cs.byTopic, cs.byName = nil, nil
	if q.Policy().KeyLimit > 0 {
		cs.keyedByTopic = nil
		delete(cs.keyed, source)
	}
	if known, ok := cs.byAudience[source]; ok && isCapped(q) {
		cs.byAudience[source] = append(known, q.Name)
	}
}

// left undoes joined.
func (cs *caps) left(name destination.Name) {
	source, fed := name.FedFrom()
	if !fed {
		return
	}
	if cs.byTopic, cs.byName = nil, nil; slices.Contains(cs.byAudience[source], name) {
		delete(cs.byAudience, source)
	}
}

func remember(known *map[destination.Name][]destination.Name, key destination.Name, find func() []destination.Name) []destination.Name {
	names, ok := (*known)[key]
	if ok {
		return names
	}
	if *known == nil {
		*known = map[destination.Name][]destination.Name{}
	}
	names = find()
	(*known)[key] = names
	return names
}

// targets lists all the queues that a topic feeds.
func (cs *caps) targets(r route.Route, topic destination.Name) []destination.Name {
	if len(cs.byName) > fewCaps {
		cs.byName = nil
	}
	return remember(&cs.byName, topic, r.Targets)
}

// claim appends the claims of so many bytes to the caps of a topic's queues.
func (cs *caps) claim(m *Machine, topic destination.Name, size sat.Size, claims []account.Claim) []account.Claim {
	r := m.routes.To(destination.Destination{Name: topic, Topic: true})
	var names []destination.Name
	if m.env.Stepwise() {
		names = remember(&cs.byTopic, topic, func() (all []destination.Name) {
			for _, a := range r.Audiences {
				all = append(all, remember(&cs.byAudience, a.Source, func() []destination.Name {
					return m.tightest(m.capped(a.From("")))
				})...)
			}
			return m.tightest(all)
		})
	} else {
		names = m.capped(slices.Values(cs.targets(r, topic)))
	}
	for _, name := range names {
		claims = append(claims, account.Claim{MeterID: account.QueueID(name), Amount: size})
	}
	return claims
}

func (m *Machine) capped(names iter.Seq[destination.Name]) (capped []destination.Name) {
	for name := range names {
		if isCapped(m.queues.peek(name)) {
			capped = append(capped, name)
		}
	}
	return capped
}

// tightest keeps a few queues, or of many the one with the least room.
func (m *Machine) tightest(names []destination.Name) []destination.Name {
	if len(names) <= fewCaps {
		return names
	}
	tightest, least := names[0], int64(math.MaxInt64)
	for _, name := range names {
		meter := m.accounts.Meters.Read(account.QueueID(name))
		if room := sat.SizeOf(meter.Limit).Minus(sat.SizeOf(meter.Used)).Int64(); room < least {
			tightest, least = name, room
		}
	}
	return []destination.Name{tightest}
}

// keyLimited lists the queues of a topic that have a key_limit. Of many, those with the least to spare
// stand for the rest. One that has been deleted since has room for anything.
func (cs *caps) keyLimited(m *Machine, topic destination.Name) []destination.Name {
	return remember(&cs.keyedByTopic, topic, func() (names []destination.Name) {
		for _, a := range m.routes.To(destination.Destination{Name: topic, Topic: true}).Audiences {
			names = append(names, remember(&cs.keyed, a.Source, func() (limited []destination.Name) {
				for name := range a.From("") {
					if q := m.queues.peek(name); q.Policy().KeyLimit > 0 && q.Kind != queue.Subscriber {
						limited = append(limited, name)
					}
				}
				return m.fullest(limited)
			})...)
		}
		return m.fullest(names)
	})
}

func (m *Machine) fullest(names []destination.Name) []destination.Name {
	if len(names) <= fewCaps {
		return names
	}
	spare := make(map[destination.Name]int64, len(names))
	for _, name := range names {
		spare[name] = sat.SizeOf(host{m}.PolicyOf(name).KeyLimit).Minus(host{m}.BytesOf(name)).Int64()
	}
	slices.SortStableFunc(names, func(a, b destination.Name) int { return cmp.Compare(spare[a], spare[b]) })
	return names[:fewCaps]
}
