package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Explain says how a queue is doing and why, from what every node knows. It needs no leader,
// and writes nothing to the log.
func (c Queues) Explain(ctx context.Context, name string) (explain.Report, error) {
	_, missing := c.Get(ctx, name) // for the right to view it, and to catch up
	if missing != nil && refusal.CodeOf(missing) != refusal.NotFound {
		return explain.Report{}, missing
	}
	e, err := c.observer.Evidence(ctx, destination.Name(name))
	if err != nil {
		return explain.Report{}, err
	}
	// A queue may be missing just because nothing can be published to it.
	if missing != nil && e.Outage == nil && len(e.Blocked) == 0 {
		return explain.Report{}, missing
	}
	return explain.Explain(e), nil
}

// Troubled explains those of the queues that look worst, and returns at most so many reports
// that have findings.
func (c Queues) Troubled(ctx context.Context, queues []QueueFlow, most int) (reports []explain.Report) {
	blocked := c.observer.BlockedQueues(ctx)
	suspects := slices.DeleteFunc(slices.Clone(queues), func(q QueueFlow) bool {
		// One that turns over all it holds within a window is keeping up.
		return blocked[q.Name] || !q.Paused && q.Recent.Failed == 0 && (q.Held() <= q.Recent.Acked || q.Held() == q.Delayed && q.Failed == 0)
	})
	slices.SortStableFunc(suspects, func(a, b QueueFlow) int { return cmp.Compare(b.Held(), a.Held()) })
	names := slices.Sorted(maps.Keys(blocked))
	for _, q := range suspects {
		names = append(names, q.Name)
	}

	// Some will turn out well, or not be the caller's to see.
	names = names[:min(len(names), 2*most)]
	for _, report := range c.explainAll(ctx, names) {
		if len(report.Findings) > 0 && len(reports) < most {
			reports = append(reports, report)
		}
	}
	return reports
}

// explainAll asks side by side, or a silent node would be waited for once for each.
func (c Queues) explainAll(ctx context.Context, names []string) []explain.Report {
	reports := make([]explain.Report, len(names))
	var asking sync.WaitGroup
	for i, name := range names {
		asking.Go(func() {
			if report, err := c.Explain(ctx, name); err == nil {
				reports[i] = report
			}
		})
	}
	asking.Wait()
	return reports
}
