package activemq

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

const (
	// maxAttempts is the most that a policy may set, short of retrying for ever.
	maxAttempts = 1_000_000
	// comparedRetries is as far as two schedules are compared. By then any that grows has reached its ceiling.
	comparedRetries = 64
	// longestGrowth ends a back-off that ActiveMQ lets grow without end.
	longestGrowth = 24 * time.Hour
)

func (in *importer) readRedeliveryPlugin(plugin *element) {
	for _, keeps := range []string{"fallbackToDeadLetter", "sendToDlqIfMaxRetriesExceeded"} {
		if !valueOr(in.boolean(plugin, keeps), true) {
			plugin.attribute(keeps).omit(keepsFailures)
		}
	}
	policies := plugin.child("redeliveryPolicyMap", "redeliveryPolicyMap")
	for _, list := range []string{"redeliveryPolicyEntries", "defaultEntry"} {
		entries := policies.child(list)
		for e := range entries.each() {
			if e.used = e.is("redeliveryPolicy"); e.used {
				in.redeliveries.add(e, entries.is("defaultEntry"))
			}
		}
	}
}

// readRedelivery translates a <redeliveryPolicy>. ActiveMQ counts the deliveries after the first, and Sluice all.
func (in *importer) readRedelivery(e *element, _ destination.Destination) policy.Queue {
	e.ignore("useCollisionAvoidance", "collisionAvoidancePercent") // every wait has jitter
	retries := valueOr(in.integer(e, "maximumRedeliveries", -1, math.MaxInt32), 6)
	if retries >= maxAttempts {
		retries = -1
	}
	compared := int(min(retries, comparedRetries))
	if retries < 0 {
		compared = comparedRetries
	}
	theirs, grows := in.readWaits(e, max(compared, 1))
	first, last := theirs[0], theirs[len(theirs)-1]
	if first > last || !grows && 2*first < last { // doubling would not get there by the second retry
		first = last
	}
	ours := waits(len(theirs), first, func(before time.Duration) time.Duration { return min(2*before, last) })
	if got, want := sum(ours), sum(theirs); got != want {
		reason := fmt.Sprintf("each wait is twice the one before, from %s up to %s", policy.Duration(first), policy.Duration(ours[len(ours)-1]))
		if int(retries) == compared {
			reason += fmt.Sprintf(", so the retries take %s in place of %s", policy.Duration(got), policy.Duration(want))
		}
		e.note(reason + "; to change that, set max_attempts and backoff")
	}
	// Sluice stops doubling a fifth below max_backoff, to leave room for jitter.
	ceiling := min(max(last+last/4, time.Millisecond), limits.MaxDuration)
	return policy.Queue{MaxAttempts: new(retries + 1), Backoff: new(policy.Duration(first)), MaxBackoff: new(policy.Duration(ceiling))}
}

// readWaits lists how long ActiveMQ waits before each of the first retries.
func (in *importer) readWaits(e *element, retries int) (_ []time.Duration, grows bool) {
	first := valueOr(in.millis(e, "initialRedeliveryDelay", 0), time.Second)
	steady := valueOr(in.millis(e, "redeliveryDelay", 0), time.Second)
	ceiling := valueOr(in.millis(e, "maximumRedeliveryDelay", -1), -1)
	if ceiling < 0 {
		ceiling = max(longestGrowth, first)
	}
	factor := valueOr(read(&in.values, e, "backOffMultiplier", "a number such as 2", func(text string) (float64, bool) {
		factor, err := strconv.ParseFloat(text, 64)
		return factor, err == nil
	}), 5)
	grows = in.on(e, "useExponentialBackOff") && factor > 1
	return waits(retries, first, func(before time.Duration) time.Duration {
		switch next := float64(before) * factor; {
		case !grows || before == 0:
			return steady
		case next > float64(ceiling):
			return max(ceiling, steady)
		default:
			return time.Duration(next).Round(time.Millisecond)
		}
	}), grows
}

func waits(count int, first time.Duration, next func(before time.Duration) time.Duration) []time.Duration {
	all := []time.Duration{first}
	for len(all) < count {
		all = append(all, next(all[len(all)-1]))
	}
	return all
}

func sum(waits []time.Duration) (total time.Duration) {
	for _, wait := range waits {
		total = min(total+wait, limits.MaxDuration)
	}
	return total
}
