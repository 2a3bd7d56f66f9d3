package observe

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/observe/explain"
)

const (
	historyTopic = "history"
	// A request on that topic is one of these and a name, or empty for all queues together.
	queueHistory, quotaHistory = "queue ", "quota "

	trendSteps = 120
	// minStep is more than one sample, which evens out the jitter of their times.
	minStep = explain.Seconds(2 * sampleEvery / time.Second)
)

// Trend is up to an hour of history in equal steps, the oldest first.
type Trend struct {
	Step explain.Seconds
	// Depth is the messages held at the end of each step.
	Depth []float64
	// In and Out are per second: published and acked, or for a quota admitted and refused.
	In, Out []float64
}

// Throughput is the trend of all queues together.
func (o *Observer) Throughput(ctx context.Context) Trend {
	return trendOf(askAll[curve](ctx, o, historyTopic, ""), false)
}

// QueueTrend is the trend of one queue.
func (o *Observer) QueueTrend(ctx context.Context, name string) Trend {
	return trendOf(askAll[curve](ctx, o, historyTopic, queueHistory+name), false)
}

// QuotaTrend is the trend of one quota.
func (o *Observer) QuotaTrend(ctx context.Context, name string) Trend {
	return trendOf(askAll[curve](ctx, o, historyTopic, quotaHistory+name), true)
}

// curve is a series as another node can read it: the newest point first, with its counters
// unwrapped and counted back from there.
type curve []curvePoint

type curvePoint struct {
	Ago   explain.Seconds `json:"ago"`
	In    float64         `json:"in"`
	Out   float64         `json:"out"`
	Depth float64         `json:"depth"`
}

func (h *history) curve(request string) (c curve) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := &h.total
	if name, ok := strings.CutPrefix(request, queueHistory); ok {
		t = h.queues[name]
	} else if name, ok := strings.CutPrefix(request, quotaHistory); ok {
		t = h.quotas[name]
	}
	if t == nil {
		return nil
	}
	for _, p := range slices.Backward(t.series) {
		last := t.series[len(t.series)-1]
		c = append(c, curvePoint{seconds(int64(last.since(p))), float64(last.in - p.in), float64(last.out - p.out), float64(p.depth)})
	}
	return c
}

func (c curve) span() explain.Seconds {
	if len(c) == 0 {
		return 0
	}
	return c[len(c)-1].Ago
}

// at interpolates. Before its start, a curve stands still.
func (c curve) at(ago explain.Seconds) curvePoint {
	i := sort.Search(len(c), func(i int) bool { return c[i].Ago >= ago })
	switch {
	case len(c) == 0:
		return curvePoint{}
	case i == 0 || i == len(c):
		return c[min(i, len(c)-1)]
	}
	newer, older := c[i-1], c[i]
	between := func(a, b float64) float64 { return a + (b-a)*float64((ago-newer.Ago)/(older.Ago-newer.Ago)) }
	return curvePoint{ago, between(newer.In, older.In), between(newer.Out, older.Out), between(newer.Depth, older.Depth)}
}

// trendOf trusts the node that remembers most, as all see the same log. Refusals do not reach
// the log, so with ownOut each node has its own to add.
func trendOf(curves []curve, ownOut bool) Trend {
	if len(curves) == 0 {
		return Trend{}
	}
	longest := slices.MaxFunc(curves, func(a, b curve) int { return cmp.Compare(a.span(), b.span()) })
	if !ownOut {
		curves = []curve{longest}
	}
	span := min(longest.span(), explain.Seconds(historySpan.Seconds()))
	t := Trend{Step: max(span/trendSteps, minStep)}
	for n := min(int(math.Ceil(float64(span/t.Step))), trendSteps); n > 0; n-- {
		from, to := explain.Seconds(n)*t.Step, explain.Seconds(n-1)*t.Step
		var out float64
		for _, c := range curves {
			out += c.at(from).Out - c.at(to).Out
		}
		t.Depth = append(t.Depth, longest.at(to).Depth)
		t.In = append(t.In, (longest.at(from).In-longest.at(to).In)/float64(t.Step))
		t.Out = append(t.Out, out/float64(t.Step))
	}
	return t
}
