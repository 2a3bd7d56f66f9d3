package explain

import (
	"cmp"
	"slices"
)

// shownClients bounds a report's consumers, and its blocked producers.
const shownClients = 50

// Cause names a kind of finding. Programs may match on it.
type Cause string

// The causes, in the order of their rank.
const (
	NoQuorum          Cause = "no_quorum"
	ProducersBlocked  Cause = "producers_blocked"
	Paused            Cause = "paused"
	KeysPaused        Cause = "keys_paused"
	InDoubt           Cause = "in_doubt"
	NoConsumers       Cause = "no_consumers"
	BreakerOpen       Cause = "breaker_open"
	MetadataFull      Cause = "metadata_full"
	FanningOut        Cause = "fanning_out"
	FailingHandlers   Cause = "failing_handlers"
	UnackedLimit      Cause = "unacked_limit"
	StuckConsumer     Cause = "stuck_consumer"
	DeliveryQuota     Cause = "delivery_quota"
	PrefetchHoarding  Cause = "prefetch_hoarding"
	SerializedHandler Cause = "serialized_handler"
	HotKey            Cause = "hot_key"
	TooFewConsumers   Cause = "too_few_consumers"
	BacklogGrowing    Cause = "backlog_growing"
	BacklogStanding   Cause = "backlog_standing"
)

// Finding is one reason why a queue is backed up.
type Finding struct {
	Cause Cause `json:"cause"`
	// Evidence is what was measured, and Advice what to do about it.
	Evidence string `json:"evidence"`
	Advice   string `json:"advice"`
	// Remedy is a line for a POSIX shell: the cure if Sluice has one, or else the next step.
	Remedy string `json:"remedy"`
	// ConsumersNeeded goes with TooFewConsumers, and Limit with a finding about one.
	ConsumersNeeded int    `json:"consumers_needed,omitempty"`
	Limit           string `json:"limit,omitempty"`
	// These are set where the cause is as narrow as one key, message or connection.
	Key        string `json:"key,omitempty"`
	MessageID  uint64 `json:"message_id,omitempty"`
	Connection string `json:"connection,omitempty"`
	// Origin is set if the quota or the breaker is that of the queue which the retries came from.
	Origin string `json:"origin,omitempty"`
	// OpenBreakers goes with BreakerOpen, for a queue that has a breaker for each key.
	OpenBreakers int `json:"open_breakers,omitempty"`
}

// Report is how a queue is doing, and why.
type Report struct {
	Queue   string `json:"queue"`
	Ready   int64  `json:"ready"`
	Delayed int64  `json:"delayed"`
	Unacked int64  `json:"unacked"`

	// The rates are averages over Period.
	Period Seconds `json:"window_seconds"`
	In     float64 `json:"in_per_sec"`
	Out    float64 `json:"out_per_sec"`
	Failed float64 `json:"failed_per_sec"`
	Oldest Seconds `json:"oldest_seconds"`
	// At those rates it is empty after DrainsIn, or reaches Limit after FullIn.
	DrainsIn *Seconds `json:"drain_seconds,omitempty"`
	FullIn   *Seconds `json:"limit_seconds,omitempty"`
	Limit    string   `json:"limit,omitempty"`
	// Metadata is the cluster's, which every queue shares.
	Metadata Meter `json:"metadata"`

	Findings []Finding `json:"findings"`

	ConsumerCount int        `json:"consumer_count"`
	Consumers     []Consumer `json:"consumers"`
	Blocked       []Blocked  `json:"blocked"`
	Keys          []Key      `json:"keys"`
}

// A check returns nil if its cause does not apply.
type check func(*Evidence) *Finding

var checks = []check{
	noQuorum, producersBlocked, paused, keysPaused, inDoubt, noConsumers, breakerOpen, metadataFull, fanningOut, failingHandlers,
	unackedLimit, stuckConsumer, deliveryQuota, prefetchHoarding, serializedHandler, hotKey, tooFewConsumers,
}

// Explain weighs the evidence. A healthy queue gets no findings, and one whose backlog grows or stands gets at least one.
func Explain(e *Evidence) Report {
	flow := e.Recent
	r := Report{
		Queue: e.Queue, Ready: e.Ready, Delayed: e.Delayed, Unacked: e.Unacked, Oldest: max(e.Oldest, e.PausedKeys.Oldest),
		Period: flow.Period, In: flow.PerSecond(flow.Published), Out: flow.PerSecond(flow.Acked), Failed: flow.PerSecond(flow.Failed),
		Metadata: e.Metadata, Findings: []Finding{}, ConsumerCount: e.ConsumerCount, Keys: e.longestKeys(),
		Consumers: first(e.Consumers, func(a, b Consumer) int { return cmp.Compare(b.Running+b.Buffered, a.Running+a.Buffered) }),
		Blocked:   first(e.Blocked, longestBlocked),
	}
	slices.SortStableFunc(r.Consumers, func(a, b Consumer) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Remote, b.Remote)) })
	r.forecast(e)
	// What waits behind a paused key is no work for consumers, so the checks leave it out.
	flowing := *e
	flowing.Ready = max(e.Ready-e.PausedKeys.Ready, 0)
	for _, check := range checks {
		if finding := check(&flowing); finding != nil {
			r.Findings = append(r.Findings, *finding)
		}
	}
	if !slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Cause != KeysPaused }) {
		if finding := unexplained(&flowing); finding != nil {
			r.Findings = append(r.Findings, *finding)
		}
	}
	return r
}

func (e *Evidence) longestKeys() []Key {
	keys := append([]Key{}, e.Keys...)
	for _, key := range e.PausedKeys.Longest {
		key.Paused = true
		keys = append(keys, key)
	}
	slices.SortStableFunc(keys, func(a, b Key) int { return cmp.Compare(b.Ready, a.Ready) })
	return keys
}

func first[T any](all []T, order func(a, b T) int) []T {
	sorted := append([]T{}, all...)
	slices.SortStableFunc(sorted, order)
	return sorted[:min(len(sorted), shownClients)]
}

func (r *Report) forecast(e *Evidence) {
	flow := e.Recent
	// What a purge or a move took says nothing of what is to come.
	if shrinking := flow.PerSecond(min(-flow.Growth, flow.Acked)); shrinking > 0 && e.held() > 0 {
		r.DrainsIn = new(Seconds(float64(e.held()) / shrinking))
		return
	}
	growing := flow.PerSecond(flow.ByteGrowth)
	if growing <= 0 || e.Ready+e.Delayed == 0 {
		return
	}
	for _, l := range e.Limits {
		if left := Seconds(float64(max(l.Limit-l.Used, 0)) / growing); l.Limit > 0 && (r.FullIn == nil || left < *r.FullIn) {
			r.FullIn, r.Limit = &left, l.Setting
		}
	}
}

// Outlook puts the forecast into words.
func (r Report) Outlook() string {
	switch {
	case r.Ready+r.Delayed+r.Unacked == 0:
		return "empty"
	case r.DrainsIn != nil:
		return "drains in " + r.DrainsIn.String()
	case r.FullIn != nil:
		return "reaches " + r.Limit + " in " + r.FullIn.String()
	case r.Ready == 0 && r.Out > 0:
		return "keeping up"
	}
	return "not draining"
}
