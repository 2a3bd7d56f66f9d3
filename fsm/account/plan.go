package account

import (
	"cmp"
	"slices"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxPlans bounds those that have keys, whose counts stay in memory.
	maxPlans = 10_000
	// recentKeys bounds the keys whose plans are remembered. A grant asks for its key's several times.
	recentKeys = 8192
)

// Plans says which keys are on which plan. What a plan allows is up to each quota of the policy.
type Plans struct {
	store    *store.Store
	counting *Quotas
	byKey    *store.Table[string, planName, *planName]
	members  *store.Table[Assignment, member, *member]
	sizes    *store.Table[string, PlanSize, *PlanSize]

	// The rest is derived. Quotas names those that have plans, in order.
	quotas []string
	recent map[string]string
}

// Assignment puts a key on a plan, or with no Plan takes it off.
type Assignment struct{ Key, Plan string }

// Code lists the logged fields.
func (a *Assignment) Code(c *codec.Coder) {
	codec.String(c, &a.Key)
	codec.String(c, &a.Plan)
}

func appendAssignment(buf []byte, a Assignment) []byte { return store.AppendPair(buf, a.Plan, a.Key) }

type planName struct{ string }

func (p *planName) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &p.string)
}

// member has nothing but its key, by which a plan's keys are listed.
type member struct{}

func (*member) Code(c *codec.Coder) { c.Require(codec.Stepwise) }

// PlanSize counts the keys on a plan.
type PlanSize struct {
	Plan string
	Keys int64
}

// Code lists the stored fields.
func (s *PlanSize) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.String(c, &s.Plan)
	codec.Int(c, &s.Keys)
}

func openPlans(s *store.Store, counting *Quotas) *Plans {
	meter := counting.meters.usage.MetadataMeter(QuotaMetadata)
	return &Plans{
		store: s, counting: counting, recent: map[string]string{},
		byKey: store.Paged[string, planName](s, store.Assignments, store.AppendString).Summed().
			Metered(meter, func(keyBytes int, p *planName) int { return queue.RecordWeight + keyBytes + len(p.string) }),
		members: store.Paged[Assignment, member](s, store.PlanMembers, appendAssignment).
			Metered(meter, func(keyBytes int, _ *member) int { return queue.RecordWeight + keyBytes }),
		sizes: store.Resident(s, store.PlanSizes, store.AppendString, func(s *PlanSize) string { return s.Plan }).Ordered(cmp.Compare[string]).Summed().
			Metered(meter, func(keyBytes int, _ *PlanSize) int { return queue.RecordWeight + 2*keyBytes }),
	}
}

// of is a key's plan, or "".
func (ps *Plans) of(key string) string {
	plan, known := ps.recent[key]
	if known || ps.sizes.Len() == 0 {
		return plan
	}
	if stored := ps.byKey.Peek(key); stored != nil {
		plan = stored.string
	} else if ps.store.Missed() {
		return ""
	}
	ps.remember(key, plan)
	return plan
}

func (ps *Plans) remember(key, plan string) {
	if len(ps.recent) == recentKeys {
		clear(ps.recent)
	}
	ps.recent[key] = plan
}

// Work is how many records one assignment can change.
func (ps *Plans) Work() int { return 2 + len(ps.quotas) }

// Assign makes all the assignments or none, and counts those that changed something.
func (ps *Plans) Assign(all []Assignment) (changed int64, refused *refusal.Error) {
	if refused := ps.check(all); refused != nil {
		return 0, refused
	}
	for _, a := range all {
		old := Assignment{a.Key, ps.of(a.Key)}
		if old == a {
			continue
		}
		changed++
		delete(ps.recent, a.Key)
		if old.Plan != "" {
			ps.members.Discard(old, &member{})
			ps.resize(old.Plan, -1)
		}
		if a.Plan == "" {
			ps.byKey.Delete(a.Key)
		} else {
			ps.byKey.Put(a.Key, &planName{a.Plan})
			ps.members.Put(a, &member{})
			ps.resize(a.Plan, 1)
		}
		ps.moveCounters(a.Key)
	}
	return changed, nil
}

// check leaves room for counters, which an import would otherwise take from every key that is in use.
func (ps *Plans) check(all []Assignment) *refusal.Error {
	var weight sat.Size
	named := map[string]bool{"": true}
	for _, a := range all {
		if !named[a.Plan] && !ps.defines(a.Plan) {
			return NoPlan(a.Plan)
		}
		if named[a.Plan] = true; a.Plan != "" && ps.of(a.Key) == "" {
			weight.Add(sat.SizeOf(2 * (queue.RecordWeight + len(a.Key) + len(a.Plan))))
		}
	}
	meters := ps.counting.meters
	if weight.Exceeds(0) && !meters.HasRoom(QuotaMetadata, weight.Plus(sat.SizeOf(meters.metadataLimit()/keptShare))) {
		return meters.NoRoom(QuotaMetadata)
	}
	if delete(named, ""); len(named) > 0 && ps.sizes.Len()+len(named) > maxPlans {
		return refusal.New(refusal.TooLarge, "the cluster has its limit of %d plans with keys on them; take the keys off those that are gone", maxPlans)
	}
	return nil
}

// defines reports whether any quota has a plan.
func (ps *Plans) defines(plan string) bool {
	return slices.ContainsFunc(ps.quotas, func(name string) bool {
		_, has := ps.counting.rules[name].Plans[plan]
		return has
	})
}

func (ps *Plans) resize(plan string, by int64) {
	size := ps.sizes.Edit(plan)
	if size == nil {
		size = &PlanSize{Plan: plan}
		ps.sizes.Put(plan, size)
	}
	if size.Keys += by; size.Keys == 0 {
		ps.sizes.Delete(plan)
	}
}

// moveCounters dates the change on a key's counters, which would otherwise refill at the new rate from their last use.
func (ps *Plans) moveCounters(key string) {
	qs := ps.counting
	for _, name := range ps.quotas {
		if id := (CounterID{name, key}); qs.counters.Peek(id) != nil {
			qs.counters.Edit(id).Move(qs.host.Now())
		}
	}
}
