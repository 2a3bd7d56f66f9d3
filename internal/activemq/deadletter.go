package activemq

import (
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
)

const (
	keepsFailures = "a message that is out of attempts is kept as a dead letter; purge that queue now and then"
	onlyToQueues  = "dead letters always go to a queue, so subscribers of the topic would get none; have them read the queue of that name"
)

func (in *importer) readDeadLetters(entry *element, d destination.Destination, q *policy.Queue) {
	for strategy := range entry.child("deadLetterStrategy").each() {
		var target string
		switch strategy.kind() {
		case "shareddeadletterstrategy":
			target = in.sharedTarget(strategy)
		case "individualdeadletterstrategy":
			target = in.individualTarget(strategy, d, entry == in.policies.fallback)
		case "discarding", "discardingdeadletterstrategy":
			strategy.omit("expired messages are dropped, but " + keepsFailures)
			q.OnExpiry = new("drop")
			continue
		default:
			strategy.lose("only the shared, individual and discarding strategies are known; set dead_letter")
			continue
		}
		if !valueOr(in.boolean(strategy, "processExpired"), true) {
			q.OnExpiry = new("drop")
		}
		if in.on(strategy, "processNonPersistent") {
			strategy.attribute("processNonPersistent").lose("a non-persistent message is dropped when it expires or is out of attempts; send it as persistent")
		}
		switch err := destination.Name(target).Check(); {
		case target == "":
		case err != nil:
			strategy.warn(err.Error())
		case strings.ContainsAny(strings.Replace(target, policy.Placeholder, "", 1), "{}"):
			strategy.warn("the name of a dead-letter queue cannot have braces; set dead_letter to another")
		case target == string(d.Name) || target == policy.Placeholder:
			strategy.note("a queue cannot take its own dead letters")
		default:
			q.DeadLetter = &target
		}
	}
}

// sharedTarget and individualTarget return "" once they have reported why there is none.
func (in *importer) sharedTarget(strategy *element) string {
	const setting = "deadLetterQueue"
	targets := []destination.Destination{{Name: destination.SharedDeadLetter}}
	if strategy.attribute(setting) != nil {
		targets, _ = in.destinations(strategy, setting, false)
	}
	for e := range strategy.child(setting).each() {
		targets, _ = in.destination(e)
	}
	switch {
	case len(targets) == 0:
		return ""
	case len(targets) > 1:
		strategy.warn("dead letters go to one queue, so only the first of the list gets them")
	case targets[0].Topic:
		strategy.warn(onlyToQueues)
	}
	return string(targets[0].Name)
}

func (in *importer) individualTarget(strategy *element, d destination.Destination, isDefault bool) string {
	kind, other := "Queue", "Topic"
	if d.Topic {
		kind, other = other, kind
	}
	strategy.ignore(other+"Prefix", other+"Suffix", "useQueueFor"+other+"Messages")
	prefix, hasPrefix := in.textOr(strategy, kind+"Prefix", string(destination.SharedDeadLetter)+"."+kind+".")
	suffix, hasSuffix := in.textOr(strategy, kind+"Suffix", "")
	if !hasPrefix || !hasSuffix {
		return ""
	}
	if useQueue := "useQueueFor" + kind + "Messages"; !valueOr(in.boolean(strategy, useQueue), true) {
		strategy.attribute(useQueue).lose(onlyToQueues)
	}
	if d.Topic && in.on(strategy, "destinationPerDurableSubscriber") {
		strategy.attribute("destinationPerDurableSubscriber").lose(`a queue cannot be named for both the topic and the subscriber; "DLQ.{queue}" names it for the subscriber`)
	}
	own := string(d.Name)
	if d.Name.IsPattern() {
		own = policy.Placeholder
	}
	const bySubscriber = "under a pattern of topics, {queue} is the subscription's name and not the topic's; " +
		"read those dead letters by a wildcard, or set dead_letter for each topic"
	switch {
	case !d.Topic || !d.Name.IsPattern():
	case isDefault && strategy.attribute("topicPrefix") == nil && suffix == "": // it was written for queues
		strategy.note(bySubscriber)
	default:
		strategy.warn(bySubscriber)
	}
	return string(destination.Escape(prefix + own + suffix))
}

// checkForwardedDeadLetters finds the composite queues that ActiveMQ's dead letters pass through.
func (in *importer) checkForwardedDeadLetters(document *policy.Document) {
	targets := map[policy.Target]bool{policy.Target(destination.SharedDeadLetter): true}
	for _, q := range document.QueueEntries() {
		for _, target := range q.Targets() {
			targets[target] = true
		}
	}
	takesDeadLetters := func(source destination.Destination) bool {
		for target := range targets {
			if target.Yields(source.Name) || !target.IsTemplate() && source.Name.Matches(destination.Name(target)) {
				return !source.Topic
			}
		}
		return false
	}
	for _, composite := range in.forwarded {
		if slices.ContainsFunc(composite.sources, takesDeadLetters) {
			composite.warn("routes forward what is published, so dead letters will stay in this queue; read them there, or set dead_letter to the target")
		}
	}
}

func (in *importer) readDiscardingPlugin(plugin *element) {
	if !valueOr(in.boolean(plugin, "dropAll"), true) {
		plugin.omit("set on_expiry: drop for those queues; " + keepsFailures)
		return
	}
	in.everywhere.OnExpiry = new("drop")
	plugin.omit("expired messages are dropped, but " + keepsFailures)
}
