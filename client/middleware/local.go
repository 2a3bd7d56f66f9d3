package middleware

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

const (
	// maxLocalKeys bounds the keys with a counter of their own. Further ones share one, since
	// evicting a key in use would refill it.
	maxLocalKeys = 10_000
	// sweepInterval keeps a flood of keys from making every call search for idle ones.
	sweepInterval = time.Second
)

// local stands in for the cluster during an outage. With no limiters it admits everything.
type local struct {
	began time.Time

	mu       sync.Mutex
	limiters []*limiter
}

// limiter counts under one of a call's keys.
type limiter struct {
	// name is the quota, or all the guard's, that it stands in for.
	name   string
	rule   limits.Rule
	charge func(demand) charge
	// settles says that its charges are estimates.
	settles bool

	counters  map[string]*limits.Counter
	overflow  limits.Counter
	nextSweep sat.Time
}

// newLocal applies the general rule, which may be nil, to each key of the parts that have no rule of their own.
func newLocal(quotas string, general *limits.Rule, parts []part) *local {
	l := &local{began: time.Now().Add(-time.Second)} // a counter takes the zero time for never
	add := func(name string, rule *limits.Rule, settles bool, charge func(demand) charge) {
		if rule != nil {
			l.limiters = append(l.limiters, &limiter{name: name, rule: *rule, charge: charge, settles: settles, counters: map[string]*limits.Counter{}})
		}
	}
	if slices.ContainsFunc(parts, func(p part) bool { return p.key == nil && p.local == nil }) {
		add(quotas, general, false, func(d demand) charge { return d.charge })
	}
	for i, p := range parts {
		if p.local != nil {
			add(p.quota, p.local, p.reserve, func(d demand) charge { return d.parts[i] })
		} else if p.key != nil {
			add(p.quota, general, false, func(d demand) charge { return charge{d.parts[i].key, d.n} })
		}
	}
	return l
}

func (l *local) now() sat.Time { return sat.Time{}.Add(time.Since(l.began)) }

// admit charges all the limiters or none.
func (l *local) admit(d demand) (a admission, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, counters := l.now(), make([]*limits.Counter, len(l.limiters))
	var refused *client.Error
	for i, lim := range l.limiters {
		c := lim.charge(d)
		counters[i] = lim.counter(c.key, now)
		v := lim.rule.Check(counters[i], now, cmp.Or(c.n, 1), 0)
		if v.OK && c.n == 0 {
			v = lim.rule.Check(counters[i], now, 0, 0)
		}
		grant := client.Grant{Quota: lim.name, Limit: v.Limit, Remaining: v.Remaining, Reset: v.Reset}
		if v.Never {
			return admission{Grant: grant}, localRefusal(lim.name, c.n, v)
		} else if !v.OK && (refused == nil || v.RetryAfter > refused.RetryAfter) {
			a.Grant, refused = grant, localRefusal(lim.name, c.n, v)
		} else if refused == nil && (i == 0 || v.Remaining < a.Remaining) {
			a.Grant = grant
		}
	}
	if refused != nil {
		return a, refused
	}
	for i, lim := range l.limiters {
		if lim.rule.Take(counters[i], now, lim.charge(d).n); lim.settles {
			counters[i].Reserve()
		}
	}
	a.end = func(_ Outcome, costs []client.Cost) { l.end(d, counters, now, costs) }
	return a, nil
}

func (l *local) end(d demand, counters []*limits.Counter, began sat.Time, costs []client.Cost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	for i, lim := range l.limiters {
		c := lim.charge(d)
		if lim.rule.Holds() {
			lim.rule.Return(counters[i], now, c.n, limits.Outcome{})
		}
		if at := slices.IndexFunc(costs, func(cost client.Cost) bool { return cost.Quota == lim.name }); at >= 0 && lim.settles {
			lim.rule.Settle(lim.counter(c.key, now), now, began, c.n, costs[at].Used) // its counter may have been swept since
		}
	}
}

func (l *limiter) counter(key string, now sat.Time) *limits.Counter {
	if counter := l.counters[key]; counter != nil {
		return counter
	}
	if len(l.counters) == maxLocalKeys && !now.Before(l.nextSweep) {
		l.nextSweep = now.Add(sweepInterval)
		maps.DeleteFunc(l.counters, func(_ string, c *limits.Counter) bool { return !l.rule.IdleAt(c).After(now) })
	}
	if len(l.counters) == maxLocalKeys {
		return &l.overflow
	}
	counter := new(limits.Counter)
	l.counters[strings.Clone(key)] = counter // the key may be a small part of a large header
	return counter
}

func localRefusal(quotas string, n int64, v limits.Verdict) *client.Error {
	if v.Never {
		message := fmt.Sprintf("quota %q cannot grant %d at once just now, as its most is %d; ask for fewer", quotas, n, v.Limit)
		return &client.Error{Code: string(refusal.OverBurst), Message: message, Limit: quotas}
	}
	retry := cmp.Or((v.RetryAfter + time.Millisecond - 1).Truncate(time.Millisecond), vagueRetry)
	message := fmt.Sprintf("quota %q is used up; retry in %s", quotas, limits.FormatDuration(retry))
	return &client.Error{Code: string(refusal.QuotaExceeded), Message: message, Limit: quotas, RetryAfter: retry}
}
