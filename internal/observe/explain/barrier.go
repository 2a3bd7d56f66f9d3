package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// The checks in this file find what stands in the way of messages, whoever consumes them.

func noQuorum(e *Evidence) *Finding {
	o := e.Outage
	if o == nil {
		return nil
	}
	f := &Finding{
		Cause: NoQuorum,
		Evidence: fmt.Sprintf("The cluster has had no leader for %s, so nothing is published, delivered or acked. It needs %d of its %s",
			o.For, o.Voters/2+1, count(o.Voters, "voter")),
		Advice: "Check that the nodes can reach each other's peer port.",
		Remedy: "sluice cluster status",
	}
	if len(o.Silent) > 0 {
		f.Evidence += ", and has no answer from " + strings.Join(o.Silent, ", ")
		f.Advice = "Start those nodes, or mend the network between them. If a majority is lost for good, see `sluice cluster recover --help`."
	}
	f.Evidence += "."
	return f
}

func longestBlocked(a, b Blocked) int {
	return cmp.Or(cmp.Compare(min(b.Waiting, 1), min(a.Waiting, 1)), cmp.Compare(b.For, a.For))
}

func producersBlocked(e *Evidence) *Finding {
	if len(e.Blocked) == 0 {
		return nil
	}
	worst := slices.MinFunc(e.Blocked, longestBlocked)
	var waiting, refused int64
	for _, b := range e.Blocked {
		if b.Limit == worst.Limit {
			waiting, refused = waiting+int64(min(b.Waiting, 1)), refused+b.Refused
		}
	}
	f := &Finding{Cause: ProducersBlocked, Limit: worst.Limit}
	cause := causeOf(worst.Message)
	if waiting > 0 {
		f.Evidence = fmt.Sprintf("%s blocked, for up to %s: %s.", count(waiting, "producer"), worst.For, cause)
	} else {
		f.Evidence = fmt.Sprintf("%s refused in %s: %s.", count(refused, "message"), worst.For, cause)
	}

	twice := limits.Size(2 * worst.Bytes).String()
	switch worst.Setting {
	case "store", "temp":
		f.Advice = "Drain or purge the queues that hold the most, or raise the limit if the disks have room."
		f.Remedy = "sluice usage set --" + worst.Setting + " " + twice
	case "metadata":
		f.Advice = "Known keys still work. Send fewer new keys and dedup ids, drain the queues that hold the most, or raise the limit if the disks have room."
		f.Remedy = "sluice usage set --metadata " + twice
	case "store_limit", "memory_limit":
		f.Advice = "Get the queue drained, or let it hold more."
		f.Remedy = setCommand(worst.Limit, "--"+strings.ReplaceAll(worst.Setting, "_", "-"), twice)
		if key, floods := e.floodingKey(); floods && worst.Limit == e.Queue && e.KeyLimit == 0 {
			f.Evidence += fmt.Sprintf(" Key %s has %s of the %s.", quote(key.Key), Number(key.Ready), count(e.Ready, "ready message"))
			f.Advice = fmt.Sprintf("Limit what one key may hold, so that it cannot shut the others out. To make room now, see `%s`.",
				KeyCommand("queue peek", e.Queue, key.Key))
			f.Key, f.Remedy = key.Key, e.limitKeys(key)
		}
	case "key_limit":
		full := destination.Name(worst.Limit)
		f.Advice = fmt.Sprintf("Only that key is refused. Get its messages consumed or purged, or let each key hold more with `%s`.",
			setCommand(string(full), "--key-limit", twice))
		f.Key, f.Remedy = worst.Key, KeyCommand("queue peek", string(full), worst.Key)
	case "quota":
		f.Evidence += worst.Quota.terms()
		f.Advice = cmp.Or(worst.Quota.advice(), "Publish more slowly, or raise the quota if what it protects can take more.")
		f.Remedy = raiseQuota(&worst.Quota)
	case "fan-out":
		f.Advice, f.Remedy = fewerCopies, "sluice queue list"
	case "memory":
		f.Advice = fmt.Sprintf("Spread the producers over more nodes, or restart %s with a higher --memory-limit.", worst.Node)
		f.Remedy = "sluice usage"
	default:
		f.Advice, f.Remedy = "Give that disk more space, or drain or purge the queues that hold the most.", "sluice usage"
		if worst.Protocol == "schedule" && worst.Code != string(refusal.DiskFull) {
			f.Advice, f.Remedy = "Change the schedule's message, or the limit that refuses it.", "sluice schedule list"
		}
	}
	return f
}

func paused(e *Evidence) *Finding {
	if !e.Paused {
		return nil
	}
	return &Finding{
		Cause:    Paused,
		Evidence: fmt.Sprintf("Deliveries are paused, with %s and %s.", e.backlog(), count(e.ConsumerCount, "consumer")),
		Advice:   "Resume the queue once the reason for the pause has passed.",
		Remedy:   Command("queue resume", e.Queue),
	}
}

func keysPaused(e *Evidence) *Finding {
	p := e.PausedKeys
	if p.Count == 0 {
		return nil
	}
	top := p.Longest[0]
	f := &Finding{
		Cause: KeysPaused, Key: top.Key,
		Evidence: fmt.Sprintf("Key %s is paused, with %s ready (the oldest published %s ago).", quote(top.Key), count(top.Ready, "message"), top.Oldest),
		Advice:   "Resume the key once the reason for the pause has passed.",
		Remedy:   KeyCommand("queue resume", e.Queue, top.Key),
	}
	if p.Count > 1 {
		f.Evidence += fmt.Sprintf(" In all, %s wait behind %s.", count(p.Ready, "message"), count(p.Count, "paused key"))
	}
	return f
}

func breakerOpen(e *Evidence) *Finding {
	b := e.Breaker
	if b == nil || e.Ready+e.Delayed == 0 && e.heldBack() == 0 {
		return nil
	}
	f := &Finding{
		Cause: BreakerOpen, Origin: b.Origin.Queue,
		Advice: fmt.Sprintf("Mend what the handler calls. The breaker tries again every %s and closes by itself; this has it try sooner.",
			b.OpenFor),
		Remedy: setCommand(cmp.Or(b.Origin.Queue, e.Queue), "--breaker-open-for", limits.FormatDuration(b.OpenFor.duration()/2)),
	}
	subject, tally := "The queue's breaker", ""
	if b.Origin.Queue != "" {
		subject = "A breaker"
	}
	if b.PerKey && len(b.Keys) > 0 {
		f.Key, f.OpenBreakers, subject = b.Keys[0], b.Open, "The breaker of key "+quote(b.Keys[0])
		f.Advice = fmt.Sprintf("Mend what fails for that key; other keys go on. Its breaker tries again every %s and closes by itself. "+
			"A pause keeps those tries from using up attempts.", b.OpenFor)
		f.Remedy = KeyCommand("queue pause", e.Queue, f.Key)
		if b.OrMore {
			tally = fmt.Sprintf(" At least %s keys' breakers are open.", Number(b.Open))
		} else if b.Open > 1 {
			tally = fmt.Sprintf(" In all, %s keys' breakers are open.", Number(b.Open))
		}
	}
	f.Evidence = fmt.Sprintf("%s is %s, as too many attempts failed or were slow, with %s.%s%s%s",
		subject, b.State, e.backlog(), b.Origin.words(), tally+e.heldBackWords(), e.lastFailure())
	return f
}

func metadataFull(e *Evidence) *Finding {
	u := e.Uncounted
	if u == nil || e.Paused || e.ConsumerCount == 0 {
		return nil
	}
	return &Finding{
		Cause: MetadataFull, Limit: "metadata",
		Evidence: fmt.Sprintf("The messages of key %s wait for a counter of their own, with %s: %s.", quote(u.Key), e.backlog(), causeOf(u.Message)),
		Advice:   "They go once other keys have refilled and are forgotten. Find the quota that gets so many keys, or raise the limit if the disks have room.",
		Remedy:   "sluice usage set --metadata " + limits.Size(2*e.Metadata.Limit).String(),
	}
}

const fewerCopies = "More consumers will not help. Publish more slowly, or delete the subscriptions that nobody reads."

func fanningOut(e *Evidence) *Finding {
	if e.Arriving == 0 || e.OldestArriving < noticeable {
		return nil
	}
	return &Finding{
		Cause: FanningOut,
		Evidence: fmt.Sprintf("Its topic has yet to hand it %s, confirmed up to %s ago. They reach each of the topic's subscriptions in turn.",
			count(e.Arriving, "message"), e.OldestArriving),
		Advice: fewerCopies,
		Remedy: "sluice queue list",
	}
}
