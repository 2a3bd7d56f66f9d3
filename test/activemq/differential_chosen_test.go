//go:build activemq

package activemq

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// chosenDifferences are those that a random program can meet, each under its subject in the
// table of docs/activemq.md. Any other difference fails the test.
var chosenDifferences = []struct {
	subject string
	// overlook removes the difference from what the program's last instruction saw.
	overlook func(program []instruction, seen []fields) []fields
	// avoid, for a difference that spreads too far to overlook, names the instructions to leave out.
	avoid func(by *player, in instruction) bool
}{
	{subject: "Order between groups", overlook: overlookTurnsOfGroups},
	{subject: "Prefetch", overlook: overlookWhatWasSentAhead},
	{subject: "Delivery count", overlook: overlookRepeatedDeliveries},
	{subject: "Dead letters", overlook: overlookDeadLetters},
	{subject: "A group over STOMP", overlook: overlookGroupHeader},
	{subject: "A transaction's send to a new queue", avoid: func(by *player, in instruction) bool {
		return by.inTransaction && in.options["to"] == virtualQueue
	}},
}

func overlookTurnsOfGroups(program []instruction, seen []fields) []fields {
	groups := map[string]string{}
	for _, in := range program {
		groups[in.options["label"]] = in.options["JMSXGroupID"]
	}
	slices.SortStableFunc(seen, func(a, b fields) int { return cmp.Compare(groups[a["label"]], groups[b["label"]]) })
	return seen
}

func overlookGroupHeader(_ []instruction, seen []fields) []fields {
	for _, f := range seen {
		if f.has("subscription") {
			delete(f, "JMSXGroupID")
		}
	}
	return seen
}

func sortedBy(name string, seen []fields) []fields {
	slices.SortStableFunc(seen, func(a, b fields) int { return cmp.Compare(a[name], b[name]) })
	return seen
}

// ActiveMQ puts what a closed consumer was sent before what its selector passed over.
func overlookWhatWasSentAhead(program []instruction, seen []fields) []fields {
	last := program[len(program)-1]
	if slices.ContainsFunc(program, func(in instruction) bool {
		return selectsFromAQueue(in) && in.client != auditor && (in.client != last.client || in.options["as"] != last.options["as"])
	}) {
		return sortedBy("label", seen)
	}
	return seen
}

// The counts agree on a first redelivery, unless a client has redelivered by itself or has read
// several queues: ActiveMQ may then forget that a message was seen at all.
func overlookRepeatedDeliveries(program []instruction, seen []fields) []fields {
	last := program[len(program)-1]
	inherited := slices.ContainsFunc(program, func(in instruction) bool {
		several := in.verb == "subscribe" && !isSingle(in.options["from"])
		return (several || in.verb == "rollback" || in.verb == "recover") && in.client != last.client
	})
	for _, f := range seen {
		if inherited {
			delete(f, "redelivered")
		}
		if inherited || f["deliveries"] != "1" {
			delete(f, "deliveries")
		}
	}
	return seen
}

// ActiveMQ keeps one dead letter for each id, gives no cause for a NACK, and keeps what reaches
// a topic already expired.
func overlookDeadLetters(program []instruction, seen []fields) []fields {
	if program[len(program)-1].options["as"] != deadLetters {
		return seen
	}
	for _, in := range program {
		sent := func(f fields) bool { return f["label"] == in.options["label"] }
		if in.options.has("expires") && strings.Contains(in.options["to"], "topic") {
			seen = slices.DeleteFunc(seen, sent)
		}
		for _, f := range seen {
			if in.verb == "nack" {
				delete(f, "dlqDeliveryFailureCause")
			}
			if sent(f) && in.options["to"] != plainQueue && in.options["to"] != otherQueue {
				delete(f, "original-destination") // any of its copies may have died first
			}
		}
	}
	return slices.CompactFunc(sortedBy("label", seen), func(a, b fields) bool { return a["label"] == b["label"] })
}

func TestTheManualListsEachChosenDifference(t *testing.T) {
	manual, err := os.ReadFile("../../docs/activemq.md")
	testkit.Must(t, err)
	_, table, _ := strings.Cut(string(manual), "\n## Differences\n")
	table, _, _ = strings.Cut(table, "\n## ")
	for _, d := range chosenDifferences {
		if !strings.Contains(table, "\n| "+d.subject+" |") {
			t.Errorf("the manual's table has no row for %q", d.subject)
		}
	}
}

// essence returns what must be the same on both brokers, of what the program's last instruction saw.
func essence(program []instruction, seen []fields) []fields {
	seen = slices.Clone(seen)
	for i, f := range seen {
		f = maps.Clone(f)
		seen[i] = f
		delete(f, "wording")
		// These differ between any two runs, so only their presence counts.
		for _, name := range []string{"message-id", "ack", "timestamp", "expires", "originalExpiration", "JMSXProducerTXID", "dlqDeliveryFailureCause"} {
			if value, ok := f[name]; ok && !strings.HasPrefix(value, "0") {
				f[name] = "set"
			}
		}
	}
	seen = sortedBy("destination", seen) // neither broker keeps an order between destinations
	for _, d := range chosenDifferences {
		if d.overlook != nil {
			seen = d.overlook(program, seen)
		}
	}
	return seen
}
