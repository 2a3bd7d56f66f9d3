package policy

import (
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

func TestATemplateNamesAQueueForEachQueue(t *testing.T) {
	d := parse(t, `queues: {">": {dead_letter: "DLQ.{queue}", retry_queue: "{queue}-again"}}`)
	long := strings.Repeat("n", 251)
	for name, expected := range map[string][2]string{
		"orders.eu":        {"DLQ.orders.eu", "orders.eu-again"},
		"audit@prices.>,b": {"DLQ.audit", "audit-again"},
		"DLQ.orders":       {"", "DLQ.orders-again"},
		"orders-again":     {"DLQ.orders-again", ""},
		"$temp.a":          {"", ""},
		long:               {"DLQ." + long, ""},
		"orders.>":         {"DLQ.{queue}", "{queue}-again"},
	} {
		p := d.Resolve(name)
		wantEqual(t, name, [2]string{p.DeadLetter, p.RetryQueue}, expected)
	}
	wantEqual(t, "the level of the change", (&Change{Set: *d}).Level(), codec.Stepwise)
}

func TestATargetReachesAllThatItCouldYield(t *testing.T) {
	for target, pattern := range map[Target]string{"a.b": "a.b", "DLQ.{queue}": "DLQ.>", "a.b.x-{queue}.y": "a.b.>", "{queue}.failed": ">"} {
		wantEqual(t, string(target), target.Reach(), pattern)
	}
}

func TestTheRetriesOfAnOrderedQueueWaitInPlace(t *testing.T) {
	d := parse(t, `queues: {"a.>": {retry_queue: again}, a.b: {ordered: true}}`)
	wantEqual(t, "ordered", d.Resolve("a.b").RetryQueue, "")
	wantEqual(t, "not ordered", d.Resolve("a.c").RetryQueue, "again")
}

func TestAnEarlierLevelResolvesAsTheFirstReleaseDid(t *testing.T) {
	p := parse(t, `queues: {a: {ordered: true, retry_queue: again, dead_letter: "DLQ.{queue}"}}`).ResolveAt(codec.Original, destination.Destination{Name: "a"})
	wantEqual(t, "targets", [2]string{p.RetryQueue, p.DeadLetter}, [2]string{"again", "DLQ.{queue}"})
}

func TestASlipIsRefusedOnlyWhenItIsNew(t *testing.T) {
	for entry, cause := range map[string]string{
		`a: {ordered: true, retry_queue: r}`:  "exclude each other",
		`a: {dead_letter: none}`:              "max_attempts to 0",
		`a: {retry_queue: Off}`:               "wait in their own queue",
		`a: {key_header: none}`:               "name of a header",
		`a: {dead_letter: “failed”}`:          "curly quotes",
		`‘a’: {prefetch: 1}`:                  "curly quotes",
		`a: {dead_letter: "DLQ.{name}"}`:      "only placeholder",
		`a: {dead_letter: "{queue}.{queue}"}`: "may appear once",
		`">": {retry_queue: "{queue}"}`:       "names the queue itself",
		`DLQ.a: {dead_letter: "DLQ.{queue}"}`: "write the name out",
	} {
		slipped := parse(t, "queues: {"+entry+"}")
		wantError(t, new(Document).CheckSlips(slipped), cause)

		edited := parse(t, strings.Replace(string(slipped.YAML()), ":\n    ", ":\n    backoff: 2s\n    ", 1))
		next, err := slipped.With(Change{Replace: true, Set: *edited})
		if err == nil {
			err = slipped.CheckSlips(next)
		}
		if err != nil || len(Diff(slipped, next)) != 1 {
			t.Errorf("%s: another key cannot be set: %v", entry, err)
		}
	}
	both := parse(t, `queues: {a: {ordered: true, retry_queue: r}}`)
	wantError(t, parse(t, `queues: {a: {retry_queue: r}}`).CheckSlips(both), "exclude each other")
	wantError(t, parse(t, `queues: {a: {ordered: true}}`).CheckSlips(both), "exclude each other")

	_, err := Parse([]byte(`queues: {“a.>”: {prefetch: 1}}`))
	wantError(t, err, "curly quotes")
}
