package activemq

import (
	"fmt"
	"strings"
	"testing"
)

func composite(attributes, targets string) string {
	return fmt.Sprintf(`<compositeQueue %s><forwardTo>%s</forwardTo></compositeQueue>`, attributes, targets)
}

const toB, bigToC = `<queue physicalName="b"/>`, `<filteredDestination selector="n > 1" topic="c"/>`

func TestCompositesKeepAndDropWhatActiveMQDoes(t *testing.T) {
	const filtered = `from: "queue://a", to: ["topic://c"], where: "n > 1"`
	translates(t, map[string]string{
		composite(`name="a"`, toB+toB+`<topic physicalName="c, queue://d"/>`): `routes: {a: {from: "queue://a", to: ["queue://b", "topic://c", "queue://d"]}}`,
		composite(`name="a"`, toB+bigToC):                                     `routes: {a: {from: "queue://a", to: ["queue://b"]}, a-2: {` + filtered + `}}`,

		composite(`name="a"`, bigToC):                                               `routes: {a: {` + filtered + `, unmatched: drop}}`,
		composite(`name="a" forwardOnly="false"`, bigToC):                           `routes: {a: {` + filtered + `, keep: true}}`,
		composite(`name="a" sendWhenNotMatched="true"`, bigToC):                     `routes: {a: {` + filtered + `}}`,
		composite(`name="a" sendWhenNotMatched="true" forwardOnly="false"`, bigToC): `routes: {a: {` + filtered + `} }`,

		`<compositeTopic name="a.>"><forwardTo>` + toB + `</forwardTo></compositeTopic>`: `
routes: {a.all: {from: "topic://a.>", to: ["queue://b"]}, a: {from: "topic://a", to: ["queue://b"]}}`,
	})
}

func TestVirtualTopicsOfAnyFormBecomeRoutes(t *testing.T) {
	translates(t, map[string]string{
		`<virtualTopic name="VirtualTopic.>" prefix="Consumer.*." selectorAware="false"/>`: `{}`,
		`<virtualTopic/>`: `routes: {all: {from: "topic://>", to: ["queue://Consumer.*.{topic}"]}}`,

		`<virtualTopic name="Orders.*" prefix="Sub.*." postfix=".in" selectorAware="true"/>`: `
routes: {Orders.any: {from: "topic://Orders.*", to: ["queue://Sub.*.{topic}.in"]}}
queues: {"Sub.*.Orders.*.in": {selector_aware: true}}`,
		`<virtualTopic name="VirtualTopic.>" selectorAware="true"/><virtualTopic name="VirtualTopic.audit"/>`: `
queues: {"Consumer.*.VirtualTopic": {selector_aware: true}, "Consumer.*.VirtualTopic.>": {selector_aware: true},
  "Consumer.*.VirtualTopic.audit": {selector_aware: false}}`,
		`<destinations><queue physicalName="jobs"/><queue physicalName="Consumer.a.VirtualTopic.x"/></destinations>`: `
routes: {VirtualTopic.x: {from: "topic://VirtualTopic.x", to: ["queue://Consumer.a.VirtualTopic.x"], keep: true}}`,
	})
}

func TestARouteThatIsLeftOutIsALoss(t *testing.T) {
	omits(t, true, map[string]string{
		composite(`name="${in}"`, toB):                                                  "${in} has no value",
		composite(`name="a"`, ""):                                                       "forwards to nothing",
		composite(`name="a"`, `<queue physicalName="b.*"/>`):                            "is a pattern",
		composite(`name="ActiveMQ.DLQ"`, toB):                                           "dead letters will stay",
		composite(`name="a"`, toB) + composite(`name="b"`, `<queue physicalName="a"/>`): "cycle",
		composite(`name="Consumer.a.VirtualTopic.x"`, toB):                              "no further",
		`<virtualTopic prefix="VT_"/>`:                                                  "whole words",
	})
}

func TestNothingIsDroppedThatAMissingRouteWouldHaveTaken(t *testing.T) {
	for _, file := range []string{
		composite(`name="a"`, bigToC+`<filteredDestination selector="n >" queue="d"/>`),
		composite(`name="a"`, bigToC+`<filteredDestination selector="${s}" queue="d"/>`),
		composite(`name="a"`, bigToC+`<queue physicalName="${d}"/>`),
		composite(`name="a" forwardOnly="${only}"`, bigToC),
	} {
		result := imported(t, file)
		wantPolicy(t, result, `routes: {a: {from: "queue://a", to: ["topic://c"], where: "n > 1"}}`)
		if yaml := string(result.YAML()); len(result.Losses()) != 1 || !strings.HasPrefix(yaml, "# This policy would lose") {
			t.Errorf("%s does not begin with its one loss:\n%s", file, yaml)
		}
	}
}
