package policy

import (
	"encoding/json"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/testkit"
)

const routed = `
queues: {">": {memory_limit: 1MiB, max_attempts: 3}}
topics: {">": {memory_limit: 0}, "prices.>": {store_limit: 2MiB}}
routes:
  payments: {from: "queue://pay.in", to: ["queue://pay.ledger", "topic://audit"], where: "amount > 0 AND kind = 'a: b'", keep: yes, unmatched: drop}
  orders: {from: "topic://Orders.>", to: "queue://Sub.*.{topic}"}
schedules: {tick: {every: 1s, queue: pay.in}}
quotas: {api: {rate: 1/s}}`

func TestTopicsAndRoutesSurviveExportAndJSON(t *testing.T) {
	d := parse(t, routed)
	wantSame(t, parse(t, string(d.YAML())), d)
	marshalled, err := json.Marshal(d)
	testkit.Must(t, err)
	testkit.Equal(t, "the JSON", string(d.JSON()), string(marshalled))
	read, err := ReadDocument(d.JSON())
	testkit.Must(t, err)
	wantSame(t, read, d)
}

func TestTopicsWinOverQueuesForTopicsAndSubscriptionsAlone(t *testing.T) {
	d := parse(t, routed)
	for of, want := range map[destination.Destination][3]int64{
		{Name: "prices.eu"}:              {1 << 20, 0, 3},
		{Name: "prices.eu", Topic: true}: {0, 2 << 20, 3},
		{Name: "audit@prices.>"}:         {0, 2 << 20, 3},
	} {
		p := d.ResolveAt(codec.Latest, of)
		testkit.Equal(t, of.String(), [3]int64{p.MemoryLimit, p.StoreLimit, int64(p.MaxAttempts)}, want)
	}
}

func TestARouteThatCannotWorkIsRefused(t *testing.T) {
	for routes, want := range map[string]string{
		`a: {from: a, to: a}`:                 "keep: true",
		`a: {from: "queue://a.>", to: a.all}`: "cycle",
		`a: {from: a, to: "topic://b"}, b: {from: "topic://*", to: [c, a], where: "x = 1"}`: "a -> b -> a",
		`a: {to: b}`:                                       "add from",
		`a: {from: a, to: []}`:                             "add to",
		`a: {from: a, to: [b, "queue://b"]}`:               "listed twice",
		`a: {from: a, to: "b.*"}`:                          "no one destination",
		`a: {from: "tpoic://a", to: b}`:                    "neither a queue nor a topic",
		`a: {from: a, to: "$temp.b"}`:                      "temporary",
		`a: {from: a, to: b, where: "x >"}`:                "SQL condition",
		`a: {from: a, to: b, unmatched: drop}`:             "add where",
		`a: {from: a, to: "Sub.*.{topic}"}`:                "only a topic",
		`a: {from: "topic://a", to: [b, "Sub.*.{topic}"]}`: "no other target",
		`a: {from: "topic://a", to: "Sub.>.{topic}"}`:      "words, * and one",
	} {
		_, err := Parse([]byte("routes: {" + routes + "}"))
		wantError(t, err, want)
		wantError(t, err, "line 1")
	}
}

func TestACycleIsRefusedWhenItsLastRouteComes(t *testing.T) {
	d := parse(t, `routes: {a: {from: a, to: b}, b: {from: b, to: c}}`)
	_, err := d.Apply(Change{Set: *parse(t, `routes: {c: {from: c, to: a}}`)})
	wantError(t, err, "c -> a -> b -> c")
}

func TestSettingsThatARouteWouldVoidAreRefused(t *testing.T) {
	for queues, want := range map[string]string{
		`b: {key_header: shop}, c: {key_header: user}`: "one key",
		`jobs: {dead_letter: a}`:                       "only what is published",
	} {
		wantError(t, new(Document).CheckSlips(parse(t, `{routes: {r: {from: a, to: [b, c]}}, queues: {`+queues+`}}`)), want)
	}
}
