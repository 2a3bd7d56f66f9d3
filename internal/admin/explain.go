package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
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
	var may *auth.Permissions
	if err := c.look(func(_ fsm.View, p *auth.Permissions) error { may = p; return nil }); err != nil {
		return explain.Report{}, err
	}
	maskKeys(e, may)
	return explain.Explain(e), nil
}

// maskKeys hides the keys that come from quotas' refusals, which a handler may have given as its reason. The
// other keys in the evidence are those of the queue's own messages, which its viewers see.
func maskKeys(e *explain.Evidence, may *auth.Permissions) {
	for i := range e.Blocked {
		b := &e.Blocked[i]
		if b.Message = may.ShownText(b.Message); !may.SeesKeys(b.Quota.Name) {
			b.Quota.Key = ""
		}
	}
	for i := range e.Consumers {
		e.Consumers[i].LastFailure = may.ShownText(e.Consumers[i].LastFailure)
	}
}

// Troubled explains those of the queues that look worst, and returns at most so many reports
// that have findings.
func (c Queues) Troubled(ctx context.Context, queues []QueueFlow, most int) (reports []explain.Report) {
	blocked := c.observer.BlockedQueues(ctx)
	_ = c.look(func(_ fsm.View, p *auth.Permissions) error { // a caller who is refused is refused each report too
		keepVisible(blocked, p)
		return nil
	})
	suspects := slices.DeleteFunc(slices.Clone(queues), func(q QueueFlow) bool {
		return blocked[q.Name] || !q.Paused && q.Recent.Failed == 0 && (q.Held() == 0 || q.Held() == q.Delayed && q.Delivered == q.Acked)
	})
	slices.SortStableFunc(suspects, func(a, b QueueFlow) int {
		return cmp.Or(cmp.Compare(b.concern(), a.concern()), cmp.Compare(b.Held(), a.Held()))
	})
	names := slices.Sorted(maps.Keys(blocked))
	for _, q := range suspects {
		names = append(names, q.Name)
	}

	// Some will turn out well.
	names = names[:min(len(names), 2*most)]
	for _, report := range c.explainAll(ctx, names) {
		if len(report.Findings) > 0 && len(reports) < most {
			reports = append(reports, report)
		}
	}
	return reports
}

// concern is higher for a queue that is likelier to have findings, so that large and healthy ones
// do not crowd out a small one that stands.
func (q QueueFlow) concern() int {
	switch flow := q.Recent; {
	case q.Paused, q.Ready > 0 && flow.Acked == 0:
		return 3
	case flow.Failed > 0, q.Ready > 0 && flow.Growth >= 0:
		return 2
	case q.Ready+q.Unacked > flow.Acked:
		return 1
	}
	return 0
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
