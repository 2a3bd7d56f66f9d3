package admin

import (
	"context"

	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/queue"
)

// QueueFlow is a queue with what has lately happened to it.
type QueueFlow struct {
	QueueInfo
	Recent explain.Flow
}

// Flows is List with their recent rates.
func (c Queues) Flows(ctx context.Context) (flows []QueueFlow, err error) {
	err = c.each(ctx, func(q *queue.Stats) { flows = append(flows, QueueFlow{describeQueue(q), c.observer.Flow(q)}) })
	return flows, err
}

// Trend is the trend of one queue.
func (c Queues) Trend(ctx context.Context, name string) (observe.Trend, error) {
	if _, err := c.Get(ctx, name); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.QueueTrend(ctx, name), nil
}
