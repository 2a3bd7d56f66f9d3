package middleware

import (
	"cmp"
	"fmt"
	"maps"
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

// local stands in for the cluster during an outage.
type local struct {
	rule  limits.Rule
	began time.Time

	mu        sync.Mutex
	counters  map[string]*limits.Counter
	overflow  limits.Counter
	nextSweep sat.Time
}

func newLocal(rule limits.Rule) *local {
	return &local{rule: rule, began: time.Now(), counters: map[string]*limits.Counter{}}
}

func (l *local) now() sat.Time { return sat.Time{}.Add(time.Since(l.began)) }

func (l *local) enter(quotas, key string, n int64) (Pass, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.now()
	counter := l.counter(key, now)
	v := l.rule.Check(counter, now, n, 0)
	pass := Pass{Grant: client.Grant{Quota: quotas, Limit: v.Limit, Remaining: v.Remaining, Reset: v.Reset}}
	if !v.OK {
		return pass, localRefusal(quotas, n, v)
	}
	l.rule.Take(counter, now, n)
	if l.rule.Holds() {
		giveBack := sync.OnceFunc(func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.rule.Return(counter, l.now(), n, limits.Outcome{})
		})
		pass.leave = func(Outcome) { giveBack() }
	}
	return pass, nil
}

func (l *local) counter(key string, now sat.Time) *limits.Counter {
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
