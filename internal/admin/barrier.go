package admin

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/queue"
)

// Barrier is one thing that keeps a message, or a key's messages, from being finished.
type Barrier struct {
	// Cause is a stable word for programs.
	Cause   string `json:"cause"`
	Message string `json:"message"`
	// Until is when it ends by itself, if that is known.
	Until time.Time `json:"until,omitzero"`
	// Command is a remedy, quoted for a shell.
	Command string `json:"command,omitempty"`
}

func barriersOf(q queue.View, m *PeekedMessage) []Barrier {
	stats := q.Stats()
	name, id := string(stats.Name), strconv.FormatUint(m.ID, 10)
	lane, own := q.Lane(queue.Key(m.Key)), []Barrier{}
	switch {
	case m.State == queue.Acked:
		return own
	case m.State == queue.Unacked:
		return append(own, Barrier{Cause: "held", Message: "a consumer holds it, and has not settled it"})
	case m.Dead && stats.Consumers == 0:
		return append(own, Barrier{Cause: "dead", Message: "it is a dead letter", Command: explain.Command("queue redrive", name, "--id", id)})
	case m.State == queue.Delayed && m.Attempts > 0:
		own = append(own, Barrier{Cause: "retry", Message: "it waits for its next attempt", Until: m.Due})
	case m.State == queue.Delayed:
		own = append(own, Barrier{Cause: "delayed", Message: "it is not due yet", Until: m.Due})
	}
	if own = append(own, keyBarriers(q, &lane)...); len(own) > 0 {
		return own
	}
	if q.OnlySelective() {
		return []Barrier{{Cause: "selector", Message: "every consumer has a selector, and none has chosen it yet"}}
	}
	return []Barrier{{Cause: "backlog", Command: explain.Command("explain", name), Message: fmt.Sprintf(
		"it waits for its turn: %d messages are ready, %d of them in its lane, and the consumers hold %d", stats.Ready, lane.Length, stats.Unacked)}}
}

// keyBarriers lists what holds back any ready message of a key.
func keyBarriers(q queue.View, lane *queue.LaneStats) []Barrier {
	stats, found := q.Stats(), []Barrier{}
	name := string(stats.Name)
	add := func(holds bool, b Barrier) {
		if holds {
			found = append(found, b)
		}
	}
	add(stats.Paused, Barrier{Cause: "paused", Message: "the queue is paused", Command: explain.Command("queue resume", name)})
	add(lane.Paused, Barrier{
		Cause: "key_paused", Message: "its key is paused", Command: explain.KeyCommand("queue resume", name, string(lane.Key)),
	})
	add(stats.Consumers == 0, Barrier{Cause: "no_consumers", Message: "the queue has no consumer"})
	add(!lane.PutOffUntil.IsZero(), putOffBarrier(name, lane))
	add(lane.Busy && lane.Length > 0, Barrier{Cause: "ordered", Message: "the queue is ordered, and a consumer holds a message of its key"})
	add(lane.Parked, Barrier{Cause: "key_owner", Message: "the consumer that owns its key has no room"})
	switch wait, waits := q.Waiting(); {
	case !lane.ThrottledUntil.IsZero():
		add(true, throttleBarrier(name, lane, q.Policy()))
	case !waits || wait.PerKey && stats.Ready > lane.Length:
	case wait.Quota == "" && wait.Origin != "":
		add(true, Barrier{
			Cause: "breaker", Message: fmt.Sprintf("retries from queue %q wait for that queue's breaker, which is open", wait.Origin), Until: timeOf(wait.Until),
		})
	case wait.Quota == "":
		add(true, Barrier{Cause: "breaker", Message: "the queue's breaker is open", Until: timeOf(wait.Until)})
	default:
		add(true, Barrier{
			Cause: "quota", Message: fmt.Sprintf("deliveries wait for quota %q", wait.Quota),
			Until: timeOf(wait.Until), Command: explain.Command("quota show", wait.Quota),
		})
	}
	return found
}

func putOffBarrier(name string, lane *queue.LaneStats) Barrier {
	b := Barrier{
		Cause: "key_postponed", Message: "a handler has put off its key", Until: timeOf(lane.PutOffUntil),
		Command: explain.KeyCommand("queue resume", name, string(lane.Key)),
	}
	if lane.PutOffFor != 0 {
		b.Message = fmt.Sprintf("the queue is ordered, and its key waits for the next attempt of message %d", lane.PutOffFor)
	}
	return b
}

// throttleBarrier goes by the policy, as a lane knows only how long it waits.
func throttleBarrier(name string, lane *queue.LaneStats, policy *queue.Policy) Barrier {
	b := Barrier{Cause: "key_throttled", Until: timeOf(lane.ThrottledUntil), Command: explain.Command("explain", name)}
	origin := lane.Oldest.RetryOrigin()
	switch quotas, breaker := policy.DeliveryQuotas, policy.Breaker != nil && policy.BreakerPerKey; {
	case origin != "" && string(origin) != name:
		b.Message = fmt.Sprintf("its key waits for a delivery quota or a breaker, of this queue or of %q, which its retries come from", origin)
	case len(quotas) == 0:
		b.Message, b.Command = "its key's breaker is open", explain.KeyCommand("queue peek", name, string(lane.Key))
	case breaker:
		b.Message = "its key has used up a delivery quota, or its breaker is open"
	case len(quotas) == 1:
		b.Message, b.Command = fmt.Sprintf("its key has used up quota %q", quotas[0]), explain.Command("quota show", quotas[0])
	default:
		b.Message = "its key has used up a delivery quota"
	}
	return b
}
