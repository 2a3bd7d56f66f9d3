package observe

import (
	"maps"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// refusalMemory is how long a refused publish counts as evidence, and rememberedRefusals
	// for how many destinations at once.
	refusalMemory      = 5 * time.Second
	rememberedRefusals = 256
)

// Counters is what this node has refused, seen granted and delivered since its start. It is the broker's
// Recorder, so its mutex is taken under the replica's lock and is held only to count or to copy.
type Counters struct {
	mu               sync.Mutex
	quotas           quotaStats
	refusedPublishes map[refusal.Code]int64
	runs             map[destination.Destination]*refusalRun
	timings          timings
	failures         failures
}

// refusalRun is the publishes to one destination that were lately refused for lack of room.
type refusalRun struct {
	// latest is the last of them, but with the time of the first.
	latest      broker.BlockedProducer
	count, last int64
}

// NewCounters starts them at zero.
func NewCounters() *Counters {
	return &Counters{
		quotas: quotaStats{}, refusedPublishes: map[refusal.Code]int64{}, runs: map[destination.Destination]*refusalRun{},
		timings: timings{byQueue: map[destination.Name]*timed{}}, failures: failures{},
	}
}

// QuotaRefused implements broker.Recorder.
func (c *Counters) QuotaRefused(id account.CounterID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.quotas.of(id.Name)
	if s.Refused++; id.Key != "" {
		s.key(id.Key).Refused++
	}
}

// PublishRefused implements broker.Recorder.
func (c *Counters) PublishRefused(p broker.BlockedProducer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusedPublishes[p.Cause.Code]++
	run, now := c.runs[p.To], p.Since
	switch {
	case run != nil:
		p.Since = run.latest.Since
	case p.To.Name == "" || len(c.runs) >= rememberedRefusals:
		return
	default:
		run = new(refusalRun)
		c.runs[p.To] = run
	}
	run.latest, run.last = p, now
	run.count++
}

// Delivered implements broker.Recorder.
func (c *Counters) Delivered(from destination.Name, waited time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timings.of(from).Waiting.add(waited)
}

// Attempted implements broker.Recorder.
func (c *Counters) Attempted(a broker.Attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !a.Told {
		c.timings.of(a.Queue).Handling.add(a.Took)
	}
	c.failures.add(&a)
}

func (c *Counters) copyTimings(now int64) map[string]Timing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timings.copy(now)
}

func (c *Counters) failuresOf(name destination.Name) []explain.Failure {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failures.of(name)
}

func (c *Counters) forgetFailures(now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures.forget(now)
}

func (c *Counters) applied(effects *fsm.Effects, state fsm.View) {
	if len(effects.Charges) == 0 && !effects.PolicyChanged {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range effects.Charges {
		c.quotas.of(id.Name).key(id.Key).Admitted++
	}
	if effects.PolicyChanged {
		maps.DeleteFunc(c.quotas, func(name string, _ *quotaStat) bool {
			_, exists := state.Policy().Quotas[name]
			return !exists
		})
	}
}

func (c *Counters) forgetRefusals(now int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.runs, func(_ destination.Destination, run *refusalRun) bool { return now-run.last > int64(refusalMemory) })
}

func (c *Counters) refusalRuns(now int64) (runs []refusalRun) {
	c.forgetRefusals(now)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, run := range c.runs {
		runs = append(runs, *run)
	}
	return runs
}

// RefusedPublishes has a count for each code that means a lack of room.
func (c *Counters) RefusedPublishes() map[refusal.Code]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := map[refusal.Code]int64{}
	for _, code := range refusal.Codes() {
		if code.Info().Retry == refusal.WithRoom {
			counts[code] = c.refusedPublishes[code]
		}
	}
	return counts
}

// QuotaRefusals counts by quota.
func (c *Counters) QuotaRefusals() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := make(map[string]int64, len(c.quotas))
	for name, s := range c.quotas {
		counts[name] = s.Refused
	}
	return counts
}

// quotaStats answers a peer with the refusals of every quota, and the keys of the named one.
func (c *Counters) quotaStats(withKeys string) quotaStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := quotaStats{}
	for name, s := range c.quotas {
		answer[name] = &quotaStat{Refused: s.Refused}
	}
	if s := c.quotas[withKeys]; s != nil {
		answer[withKeys].Keys = map[string]*HotKey{}
		for key, hot := range s.Keys {
			answer[withKeys].Keys[key] = new(*hot)
		}
	}
	return answer
}
