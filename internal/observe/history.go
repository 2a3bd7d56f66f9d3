package observe

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/queue"
)

const (
	sampleEvery = time.Second
	// historySpan is how far back a series reaches.
	historySpan = time.Hour
	// All series share pointBudget points of 16 bytes, so with more queues each is coarser.
	pointBudget          = 160_000
	minPoints, maxPoints = 8, 240
	// markEvery is the least that a queue's recent rates cover, and half the most.
	markEvery = 5 * time.Second
)

// history is this node's record of the last hour. It lives in memory.
type history struct {
	began time.Time

	mu sync.Mutex
	// sampled is the time since began of the latest sample, or 0; marked has the times of the
	// tracks' marks.
	sampled time.Duration
	marked  [2]time.Duration
	queues  map[string]*track
	quotas  map[string]*track
	// total follows the sums over all queues, which go on when one is deleted.
	total track
}

// track is the history of a queue or a quota.
type track struct {
	series series
	// marks are two earlier readings, the older first, to measure recent rates from.
	marks  [2]reading
	latest reading
	// seen is the time of the latest reading.
	seen time.Duration
}

// reading is the counters of a queue, or of a quota: what it admitted as in, and what this node
// refused as out.
type reading struct{ in, out, failed, putBack, depth, delayed, bytes int64 }

func readQueue(q *queue.Stats) reading {
	n := &q.Counts
	return reading{
		in: n.Published, out: n.Acked, failed: n.Failed, putBack: n.Delivered - n.Acked - n.Failed - q.Unacked,
		depth: q.Held(), delayed: q.Delayed, bytes: q.Bytes,
	}
}

// follows reports whether r can be a later reading of the same thing, rather than of a namesake.
func (r reading) follows(earlier reading) bool {
	return r.in >= earlier.in && r.out >= earlier.out && r.failed >= earlier.failed
}

type namedReading struct {
	name string
	reading
}

func newHistory() *history {
	return &history{began: time.Now(), queues: map[string]*track{}, quotas: map[string]*track{}}
}

func (h *history) record(now time.Duration, queues, quotas []namedReading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sampled == 0 {
		h.marked = [2]time.Duration{now, now}
	}
	s := sample{at: now, previous: h.sampled, mark: now-h.marked[1] >= markEvery}
	s.points = min(max(pointBudget/max(len(queues)+len(quotas), 1), minPoints), maxPoints)
	if s.mark {
		h.marked = [2]time.Duration{h.marked[1], now}
	}
	s.extend(h.quotas, quotas)
	change := s.extend(h.queues, queues)
	s.points = maxPoints
	s.add(&h.total, reading{in: h.total.latest.in + change.in, out: h.total.latest.out + change.out, depth: change.depth})
	h.sampled = now
}

// sample is one round of readings.
type sample struct {
	at, previous time.Duration
	mark         bool
	points       int
}

// extend returns how far the counters have moved in all, and the whole depth.
func (s sample) extend(tracks map[string]*track, readings []namedReading) (change reading) {
	for _, r := range readings {
		t := tracks[r.name]
		if t == nil || !r.follows(t.latest) {
			t = s.begin(r.reading)
			tracks[r.name] = t
		}
		change.in, change.out, change.depth = change.in+r.in-t.latest.in, change.out+r.out-t.latest.out, change.depth+r.depth
		s.add(t, r.reading)
	}
	if len(tracks) > len(readings) {
		maps.DeleteFunc(tracks, func(_ string, t *track) bool { return t.seen != s.at })
	}
	return change
}

// begin starts from nothing, except in a node's first sample: what that finds is not new.
func (s sample) begin(r reading) *track {
	if s.previous == 0 {
		return &track{marks: [2]reading{r, r}, latest: r}
	}
	return &track{series: series{pointOf(s.previous, reading{})}}
}

func (s sample) add(t *track, r reading) {
	t.series.add(pointOf(s.at, r), s.points)
	if t.latest, t.seen = r, s.at; s.mark {
		t.marks = [2]reading{t.marks[1], r}
	}
}

// flow is what has lately happened to a queue that now reads so.
func (h *history) flow(name string, now reading) explain.Flow {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.sampled == 0 {
		return explain.Flow{}
	}
	var before reading
	since := h.sampled
	if t := h.queues[name]; t != nil && now.follows(t.latest) {
		before, since = t.marks[0], max(h.marked[0], h.sampled-t.series.span())
	}
	return explain.Flow{
		Period:    seconds(int64(max(time.Since(h.began)-since, sampleEvery))),
		Published: now.in - before.in, Acked: now.out - before.out, Failed: now.failed - before.failed,
		PutBack: now.putBack - before.putBack, DelayedGrowth: now.delayed - before.delayed,
		Growth: now.depth - before.depth, ByteGrowth: now.bytes - before.bytes,
	}
}

// A point's fields wrap around. Only differences are used, and an hour's fit.
type point struct{ milliseconds, in, out, depth uint32 }

func pointOf(at time.Duration, r reading) point {
	return point{uint32(at.Milliseconds()), uint32(r.in), uint32(r.out), uint32(min(r.depth, 1<<32-1))}
}

func (p point) since(earlier point) time.Duration {
	return time.Duration(p.milliseconds-earlier.milliseconds) * time.Millisecond
}

func (p point) sameAs(other point) bool {
	other.milliseconds = p.milliseconds
	return p == other
}

// series holds totals rather than rates, so that dropping a point loses detail but no messages.
type series []point

func (s series) span() time.Duration { return s[len(s)-1].since(s[0]) }

// add keeps the series within an hour and so many points. Standing still takes no new ones.
func (s *series) add(p point, most int) {
	points := *s
	if n := len(points); n >= 2 && p.sameAs(points[n-1]) && p.sameAs(points[n-2]) {
		points = points[:n-1]
	}
	for len(points) >= 2 && p.since(points[1]) >= historySpan {
		points = slices.Delete(points, 0, 1)
	}
	if len(points) == 1 && p.sameAs(points[0]) && p.since(points[0]) > historySpan {
		points[0].milliseconds = p.milliseconds - uint32(historySpan.Milliseconds())
	}
	for len(points) >= most {
		i := points.leastNeeded()
		points = slices.Delete(points, i, i+1)
	}
	if cap(points) > most || len(points) == cap(points) {
		points = append(make(series, 0, min(2*len(points)+2, most)), points...) // append would overshoot
	}
	points = append(points, p)
	*s = points
}

// leastNeeded is the inner point whose loss leaves the smallest gap.
func (s series) leastNeeded() int {
	least := 1
	for i := 2; i < len(s)-1; i++ {
		if s[i+1].since(s[i-1]) < s[least+1].since(s[least-1]) {
			least = i
		}
	}
	return least
}
