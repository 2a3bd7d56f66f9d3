package console

import (
	"net/http"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

// The message browser shows so many at first, and at most.
const firstMessages, mostMessages = 25, 400

// queueFrame is what both of a queue's tabs start with.
type queueFrame struct {
	frame
	Queue admin.QueueInfo
	Tab   string
}

func (v *visit) queueFrame(tab string) (queueFrame, error) {
	q, err := v.caller.Queues().Get(v.ctx, v.name())
	return queueFrame{v.frame(q.Name, "queues"), q, tab}, err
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

func browseMessages(v *visit) (err error) {
	var page struct {
		queueFrame
		Messages []admin.PeekedMessage
		// More is the limit that would show more, or 0.
		More int
	}
	if page.queueFrame, err = v.queueFrame("messages"); err != nil {
		return err
	}
	limit, _ := strconv.Atoi(v.field("limit")) // anything else means the least
	limit = min(max(limit, firstMessages), mostMessages)
	// A queue that has only settings so far is not found, and has no messages.
	peeked, err := v.caller.Messages().Peek(v.ctx, v.name(), fsm.Filter{Count: int64(limit)}, "")
	if page.Messages = peeked.Messages; err != nil && refusal.From(err).Code != refusal.NotFound {
		return err
	}
	if len(page.Messages) == limit && limit < mostMessages && page.Queue.Held() > int64(limit) {
		page.More = 4 * limit
	}
	page.Live = false // rows must not move while they are read
	return v.render(http.StatusOK, "messages.html", page)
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
