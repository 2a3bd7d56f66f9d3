package account

import (
	"cmp"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// breakerPrefix and a queue's name stand for its delivery breaker where a quota's name would.
const breakerPrefix = "@"

// CounterID names one counter of a quota. Key is empty unless it counts per key or per user.
type CounterID struct{ Name, Key string }

// Code lists the stored fields.
func (id *CounterID) Code(c *codec.Coder) {
	codec.String(c, &id.Name)
	codec.String(c, &id.Key)
}

// BreakerID names the counter of a queue's delivery breaker, for one key or with none.
func BreakerID(queue destination.Name, key string) CounterID {
	return CounterID{breakerPrefix + string(queue), key}
}

func appendCounterID(buf []byte, id CounterID) []byte { return store.AppendPair(buf, id.Name, id.Key) }

// Compare orders counters by their quotas, and then by their keys.
func (id CounterID) Compare(other CounterID) int {
	return cmp.Or(cmp.Compare(id.Name, other.Name), cmp.Compare(id.Key, other.Key))
}

// quota is one entry of the policy, ready for use.
type quota struct {
	name string
	policy.Quota
	// common is the rule for keys with no plan and no override, and planned that for the keys on each plan.
	common  limits.Rule
	planned map[string]*limits.Rule
}

func newQuota(name string, settings policy.Quota) *quota {
	q := &quota{name: name, Quota: settings, common: settings.Rule("", "")}
	if len(q.Plans) > 0 {
		q.planned = make(map[string]*limits.Rule, len(q.Plans))
	}
	for plan := range q.Plans {
		q.planned[plan] = new(q.Rule(plan, ""))
	}
	return q
}

func (q *quota) ruleFor(plan, key string) limits.Rule {
	if _, overridden := q.Overrides[key]; overridden {
		return q.Rule(plan, key)
	}
	return *cmp.Or(q.planned[plan], &q.common)
}

func (q *quota) counterID(key, user string) CounterID {
	switch {
	case q.PerKey():
		return CounterID{q.name, key}
	case q.PerUser():
		return CounterID{q.name, user}
	}
	return CounterID{Name: q.name}
}

// cost is what a message of a stored size is charged, when published and when delivered alike.
func (q *quota) cost(size sat.Size) int64 {
	if q.CountsBytes() {
		return max(size.Minus(sat.SizeOf(StoredOverhead)).Int64(), 1)
	}
	return 1
}

// tally is a quota's own record.
type tally struct {
	quota string
	// since is when its settings last changed.
	since                 sat.Time
	admitted, wouldRefuse int64
}

func (t *tally) Code(c *codec.Coder) {
	codec.String(c, &t.quota)
	t.since.Code(c)
	codec.Int(c, &t.admitted)
	codec.Int(c, &t.wouldRefuse)
}

// counter is stored only while it differs from one that was never used.
type counter struct {
	limits.Counter
	// watched says that a chore will come to see whether it can be forgotten.
	watched bool
	expiry  Expiry
}

func (n *counter) Code(c *codec.Coder) {
	if !c.Reading() && n.Extended() {
		c.Require(codec.Stepwise)
	}
	codec.Binary(c, &n.Counter)
	codec.Bool(c, &n.watched)
	codec.AddedRecord(c, codec.Stepwise, &n.expiry)
}

// weighCounter counts its chore too, which has the key again.
func weighCounter(keyBytes int, n *counter) int {
	const fields, slot = 64, 16
	return 2*(queue.RecordWeight+keyBytes) + fields + slot*n.Slots()
}

// weight is that of the counter when it is new.
func (id CounterID) weight() sat.Size {
	return sat.SizeOf(weighCounter(len(id.Name)+len(id.Key), &counter{}))
}
