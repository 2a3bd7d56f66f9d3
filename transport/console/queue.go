package console

import (
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// queueFrame is what both of a queue's tabs start with.
type queueFrame struct {
	frame
	Queue admin.QueueInfo
	Tab   string
	// Dead says that it has dead letters.
	Dead    bool
	Running []admin.OperationInfo
}

func (v *visit) queueFrame(tab string) (queueFrame, error) {
	q, err := v.caller.Queues().Get(v.ctx, v.name())
	f := queueFrame{frame: v.frame(q.Name, "queues"), Queue: q, Tab: tab}
	if err == nil {
		f.Dead, f.Running = v.caller.Queues().HasDeadLetters(v.ctx, q.Name), v.running()
	}
	return f, err
}

func showQueue(v *visit) error {
	var page struct {
		queueFrame
		Report       explain.Report
		Depth, Rates chart
		Settings     []setting
	}
	var trend observe.Trend
	var missing error
	var asking errgroup.Group
	asking.Go(func() (err error) { page.Report, err = v.caller.Queues().Explain(v.ctx, v.name()); return err })
	asking.Go(func() error { page.queueFrame, missing = v.queueFrame("health"); return nil })
	asking.Go(func() error { trend, _ = v.caller.Queues().Trend(v.ctx, v.name()); return nil }) // it fails as the others do
	if err := asking.Wait(); err != nil {
		return err
	}
	if missing != nil {
		// Explain has found what keeps its first message out.
		page.Queue.Name, page.Title = v.name(), v.name()
	} else {
		page.Settings = settingsOf(policy.QueueKeys(), page.Queue.Policy)
	}
	page.Depth, page.Rates = depthChart(trend), rateChart("Rates", trend, "Published", "Acked")
	return v.render(http.StatusOK, "queue.html", page)
}

// setting is a policy key with its value, if it has one.
type setting struct{ Name, Value, Help, Type string }

func settingsOf[T any](keys []policy.Key[T], values *T) []setting {
	settings := make([]setting, len(keys))
	for i, key := range keys {
		value, _ := key.Get(values)
		settings[i] = setting{key.Name, value, key.Help, key.Type}
	}
	return settings
}
