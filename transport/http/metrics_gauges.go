package http

import (
	"cmp"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// highest adds the series of the queues with the highest values. They are not those that hold the most:
// one forgotten message in a small queue is what an alert on age is for.
func highest[V int | explain.Seconds](add family, queues []admin.QueueInfo, values map[string]V) {
	type series struct {
		queue string
		value V
	}
	all := make([]series, 0, len(queues))
	for _, q := range queues {
		if !isSubscriber(q) {
			all = append(all, series{q.Name, values[q.Name]})
		}
	}
	slices.SortFunc(all, func(a, b series) int { return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.queue, b.queue)) })
	for _, each := range all[:min(len(all), maxLabelled)] {
		add(float64(each.value), each.queue)
	}
}

func (s scrape) ages(queues []admin.QueueInfo, oldest map[string]explain.Seconds) {
	highest(s.gauge("queue_oldest_message_seconds", "Age of the queue's oldest ready or unacked message; 0 if it has none.", "queue"), queues, oldest)
}

func (s scrape) breakers(queues []admin.QueueInfo, g observe.Gauges) {
	highest(s.gauge("queue_open_breakers", "The queue's delivery breakers that are open or half-open.", "queue"), queues, g.QueueBreakers)
	var ofQueues, ofQuotas int
	for _, q := range queues { // a breaker outlasts its queue
		ofQueues += g.QueueBreakers[q.Name]
	}
	open := s.gauge("quota_open_breakers", "The quota's breakers that are open or half-open; absent if there are none.", "quota")
	mostFirst := func(a, b string) int {
		return cmp.Or(cmp.Compare(g.QuotaBreakers[b], g.QuotaBreakers[a]), cmp.Compare(a, b))
	}
	for i, name := range slices.SortedFunc(maps.Keys(g.QuotaBreakers), mostFirst) {
		if ofQuotas += g.QuotaBreakers[name]; i < maxLabelled {
			open(float64(g.QuotaBreakers[name]), name)
		}
	}
	all := s.gauge("open_breakers", "Breakers that are open or half-open, of all queues or of all quotas.", "of")
	all(float64(ofQueues), "queues")
	all(float64(ofQuotas), "quotas")
}

func (s scrape) waitingQueues(quotas []admin.QuotaInfo, queues []admin.QueueInfo) {
	type series struct {
		quota string
		admin.WaitingQueue
	}
	subscribers := map[string]bool{}
	for _, q := range queues {
		if isSubscriber(q) {
			subscribers[q.Name] = true
		}
	}
	var all []series
	for _, quota := range quotas {
		for _, q := range quota.Queues {
			if !subscribers[q.Queue] {
				all = append(all, series{quota.Name, q})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b series) int { return cmp.Compare(b.Waiting(), a.Waiting()) })
	waiting := s.gauge("quota_queue_waiting", "The queue's deliveries and publishes that wait for the quota; absent if there are none.", "quota", "queue")
	for _, each := range all[:min(len(all), maxLabelled)] {
		waiting(float64(each.Waiting()), each.quota, each.Queue)
	}
}

func (s scrape) timings(timings map[string]observe.Timing) {
	waiting := s.histogram("node_waiting_seconds", "Time until a message was first delivered, to a consumer on this node.", "queue")
	handling := s.histogram("node_handling_seconds", "Time from the start of an attempt to its end, for consumers on this node.", "queue")
	for queue, timing := range timings {
		waiting(&timing.Waiting, queue)
		handling(&timing.Handling, queue)
	}
}

func (s scrape) histogram(name, help, label string) func(*observe.Histogram, string) {
	desc := prometheus.NewDesc("sluice_"+name, help, []string{label}, nil)
	return func(h *observe.Histogram, label string) {
		var count uint64
		upTo := map[float64]uint64{}
		for i, bound := range observe.Buckets {
			count += h.Counts[i]
			upTo[bound.Seconds()] = count
		}
		s <- prometheus.MustNewConstHistogram(desc, count+h.Counts[len(observe.Buckets)], h.Seconds, upTo, label)
	}
}
