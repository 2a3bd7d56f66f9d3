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

// Flows is Queues with their recent rates.
func (c *Caller) Flows(ctx context.Context) (flows []QueueFlow, err error) {
	err = c.eachQueue(ctx, func(q *queue.Stats) { flows = append(flows, QueueFlow{describeQueue(q), c.observer.Flow(q)}) })
	return flows, err
}

// Throughput is the trend of all queues together.
func (c *Caller) Throughput(ctx context.Context) (observe.Trend, error) {
	if err := c.requireView(ctx); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.Throughput(ctx), nil
}

// QueueTrend is the trend of one queue.
func (c *Caller) QueueTrend(ctx context.Context, name string) (observe.Trend, error) {
	if _, err := c.Queue(ctx, name); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.QueueTrend(ctx, name), nil
}

// QuotaTrend is the trend of one quota.
func (c *Caller) QuotaTrend(ctx context.Context, name string) (observe.Trend, error) {
	if _, err := c.Quota(ctx, name); err != nil {
		return observe.Trend{}, err
	}
	return c.observer.QuotaTrend(ctx, name), nil
}
