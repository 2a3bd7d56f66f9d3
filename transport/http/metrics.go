package http

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/admin"
)

// maxLabelled bounds the queues, and the quotas, that have series of their own. Keys, users and
// clients never become labels.
const maxLabelled = 500

// metrics reads the broker at each scrape, in the scraper's name. So rights apply, and no
// message pays for a counter of Prometheus's.
func metrics(c *call) error {
	vitals, err := c.caller.Cluster().Vitals(c.ctx)
	if err != nil {
		return err
	}
	usage, err := c.caller.Cluster().Usage(c.ctx)
	if err != nil {
		return err
	}
	queues, err := c.caller.Queues().List(c.ctx)
	if err != nil {
		return err
	}
	quotas, err := c.caller.Quotas().List(c.ctx)
	if err != nil {
		return err
	}
	gauges, err := c.caller.Cluster().Gauges(c.ctx)
	if err != nil {
		return err
	}
	transactions, err := c.caller.Transactions().Count()
	if err != nil {
		return err
	}

	expose(c.w, c.request, func(s scrape) {
		s.transactions(transactions)
		s.ages(queues, gauges.Oldest)
		s.breakers(queues, gauges)
		s.timings(gauges.Timings)
		s.node(vitals)
		s.integrity(vitals.Integrity)
		s.usage(usage)
		s.queues(queues)
		s.quotas(quotas, vitals.QuotaRefusals)
		s.waitingQueues(quotas, queues)
	})
	return nil
}

func expose(w http.ResponseWriter, r *http.Request, collect func(scrape)) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(s chan<- prometheus.Metric) { collect(s) }),
	)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

type scrape chan<- prometheus.Metric

// family adds a series with the given label values.
type family func(value float64, labels ...string)

func (s scrape) family(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("sluice_"+name, help, labels, nil)
	return func(value float64, labels ...string) {
		s <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func (s scrape) gauge(name, help string, labels ...string) family {
	return s.family(prometheus.GaugeValue, name, help, labels)
}

func (s scrape) counter(name, help string, labels ...string) family {
	return s.family(prometheus.CounterValue, name, help, labels)
}

func bit(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (s scrape) node(v admin.Vitals) {
	s.gauge("node_info", "This node's name and version.", "node", "version")(1, v.Node, v.Version)
	s.gauge("node_ready", "Whether this node is in a cluster with a leader, and caught up.")(bit(v.Ready))
	s.gauge("node_has_leader", "Whether this node knows of a leader.")(bit(v.HasLeader))
	s.gauge("node_is_leader", "Whether this node leads.")(bit(v.Leading))
	s.gauge("node_applied_index", "The last log entry that this node has applied.")(float64(v.Applied))
	s.gauge("node_commit_seconds", "Moving average of the time from proposing a command here to applying it.")(float64(v.RoundTrip))
	s.gauge("node_connections", "Client connections to this node.")(float64(v.Connections))
	s.gauge("node_consumers", "Consumers on this node.")(float64(v.Consumers))
	s.gauge("node_blocked_producers", "Producers on this node that wait for a limit or a quota.")(float64(v.BlockedProducers))
	refused := s.counter("node_refused_publishes_total", "Publishes that this node refused for lack of room.", "code")
	for code, count := range v.RefusedPublishes {
		refused(float64(count), string(code))
	}
}

var conditions = []cluster.Condition{cluster.Sound, cluster.Unsure, cluster.Damaged, cluster.Rebuilding, cluster.Stalled, cluster.Disputed}

func (s scrape) integrity(i cluster.Integrity) {
	in := s.gauge("node_condition", "Whether this node's copy of the data is in the condition.", "condition")
	for _, condition := range conditions {
		in(bit(condition == i.Condition), string(condition))
	}
	s.counter("node_repairs_total", "Times that this node has mended or rebuilt its directory, over all its starts.")(float64(i.Repairs))
	s.counter("node_scrubs_total", "Times that this node has read and checked all of its files.")(float64(i.Scrubs))
	s.gauge("node_scrub_age_seconds", "Time since this node's last scrub ended or, before the first, since it started.")(float64(i.ScrubAge))
}

func (s scrape) usage(u admin.Usage) {
	used := s.gauge("usage_bytes", "Bytes in use: store, temp and metadata in the cluster, memory on this node.", "meter")
	limit := s.gauge("usage_limit_bytes", "The limit on sluice_usage_bytes; absent if there is none.", "meter")
	for name, meter := range map[string]admin.Meter{
		"store": u.Store, "temp": u.Temp, "metadata": u.Metadata.Meter,
		"producer_memory": u.Memory.Producers, "consumer_memory": u.Memory.Consumers,
	} {
		if used(float64(meter.Used), name); meter.Limit > 0 {
			limit(float64(meter.Limit), name)
		}
	}
	used = s.gauge("metadata_bytes", "The cluster's metadata of one kind.", "kind")
	limit = s.gauge("metadata_limit_bytes", "What the other kinds leave this one of the metadata limit; absent if there is none.", "kind")
	for kind, meter := range u.Metadata.Kinds() {
		if used(float64(meter.Used), kind); meter.Limit > 0 {
			limit(float64(meter.Limit), kind)
		}
	}
	s.gauge("node_disk_free_bytes", "Free space on this node's disk.")(float64(u.Disk.Free))
	s.gauge("node_disk_reserve_bytes", "The free space below which publishes are refused.")(float64(u.Disk.Reserve))
}

// isSubscriber picks the queues that get no label, as a subscriber's name is new with each connection.
func isSubscriber(q admin.QueueInfo) bool { return q.Kind == "subscriber" }

func (s scrape) queues(queues []admin.QueueInfo) {
	var ready, delayed, unacked float64
	for _, q := range queues {
		ready, delayed, unacked = ready+float64(q.Ready), delayed+float64(q.Delayed), unacked+float64(q.Unacked)
	}
	all := s.gauge("messages", "Messages in all queues and subscriptions.", "state")
	all(ready, "ready")
	all(delayed, "delayed")
	all(unacked, "unacked")
	s.gauge("queues", "Queues and subscriptions, with or without series of their own.")(float64(len(queues)))

	queues = slices.DeleteFunc(slices.Clone(queues), isSubscriber)
	slices.SortStableFunc(queues, func(a, b admin.QueueInfo) int {
		return cmp.Or(cmp.Compare(b.Held(), a.Held()), cmp.Compare(b.Published, a.Published))
	})
	queues = queues[:min(len(queues), maxLabelled)]

	held := s.gauge("queue_messages", "Messages in the queue.", "queue", "state")
	bytes := s.gauge("queue_bytes", "Size of the messages in the queue.", "queue")
	consumers := s.gauge("queue_consumers", "Consumers of the queue, on all nodes.", "queue")
	paused := s.gauge("queue_paused", "Whether the queue's deliveries are paused.", "queue")
	published := s.counter("queue_published_total", "Messages that entered the queue.", "queue")
	delivered := s.counter("queue_delivered_total", "Deliveries, repeated ones too.", "queue")
	acked := s.counter("queue_acked_total", "Messages acked.", "queue")
	failed := s.counter("queue_failed_total", "Attempts that failed.", "queue")
	dead := s.counter("queue_dead_total", "Messages moved to a dead-letter queue.", "queue")
	expired := s.counter("queue_expired_total", "Messages that outlived their time to live.", "queue")
	dropped := s.counter("queue_dropped_total", "Messages dropped rather than kept or dead-lettered.", "queue")
	for _, q := range queues {
		held(float64(q.Ready), q.Name, "ready")
		held(float64(q.Delayed), q.Name, "delayed")
		held(float64(q.Unacked), q.Name, "unacked")
		bytes(float64(q.Bytes), q.Name)
		consumers(float64(q.Consumers), q.Name)
		paused(bit(q.Paused), q.Name)
		published(float64(q.Published), q.Name)
		delivered(float64(q.Delivered), q.Name)
		acked(float64(q.Acked), q.Name)
		failed(float64(q.Failed), q.Name)
		dead(float64(q.Dead), q.Name)
		expired(float64(q.Expired), q.Name)
		dropped(float64(q.Dropped), q.Name)
	}
}

// quotas takes refusals from this node alone: a sum over the nodes would fall whenever one
// restarted or missed a scrape, which Prometheus takes for a reset.
func (s scrape) quotas(quotas []admin.QuotaInfo, refusals map[string]int64) {
	s.gauge("quotas", "Quotas, with or without series of their own.")(float64(len(quotas)))
	slices.SortStableFunc(quotas, func(a, b admin.QuotaInfo) int { return cmp.Compare(b.Admitted+b.Refused, a.Admitted+a.Refused) })

	admitted := s.counter("quota_admitted_total", "Requests that the quota admitted.", "quota")
	wouldRefuse := s.counter("quota_would_refuse_total", "Requests that only shadow mode admitted.", "quota")
	refused := s.counter("node_quota_refused_total", "Requests to this node that the quota refused.", "quota")
	waiting := s.gauge("quota_waiting", "Callers, deliveries and publishes that wait for the quota.", "quota")
	held := s.gauge("quota_held_messages", "Messages whose delivery the quota holds back.", "quota")
	blocked := s.gauge("quota_blocked_publishes", "Publishes that wait for the quota, on all nodes.", "quota")
	adaptive := s.gauge("quota_adaptive_limit", "The present limit of an adaptive quota with one counter.", "quota")
	open := s.gauge("quota_breaker_open", "Whether a breaker with one counter is open or half-open.", "quota")
	for _, q := range quotas[:min(len(quotas), maxLabelled)] {
		admitted(float64(q.Admitted), q.Name)
		wouldRefuse(float64(q.WouldRefuse), q.Name)
		refused(float64(refusals[q.Name]), q.Name)
		waiting(float64(q.Waiting), q.Name)
		held(float64(q.HeldMessages), q.Name)
		blocked(float64(q.BlockedPublishes), q.Name)
		if q.Limit != nil && q.Rule.Rule("", "").Adaptive {
			adaptive(float64(*q.Limit), q.Name)
		}
		if q.State != "" {
			open(bit(q.State != "closed"), q.Name)
		}
	}
}
