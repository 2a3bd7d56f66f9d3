package activemq

import (
	"fmt"
	"strings"
	"testing"
)

func redelivery(list, attributes string) string {
	return fmt.Sprintf(`<redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap><%s><redeliveryPolicy %s/></%[1]s>
		</redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin>`, list, attributes)
}

func TestRedeliveriesBecomeAttemptsAndWaits(t *testing.T) {
	const doubling = `useExponentialBackOff="true" backOffMultiplier="2.0" `
	for attributes, want := range map[string]struct{ settings, note string }{
		``:                        {settings: "max_attempts: 7, backoff: 1s, max_backoff: 1.25s"},
		`maximumRedeliveries="0"`: {settings: "max_attempts: 1, backoff: 1s, max_backoff: 1.25s"},
		`maximumRedeliveries="-1" initialRedeliveryDelay="2000" redeliveryDelay="4000"`: {settings: "max_attempts: 0, backoff: 2s, max_backoff: 5s"},
		doubling + `maximumRedeliveries="10" maximumRedeliveryDelay="60000"`:            {settings: "max_attempts: 11, backoff: 1s, max_backoff: 75s"},
		doubling + `maximumRedeliveries="-1"`:                                           {settings: "max_attempts: 0, backoff: 1s, max_backoff: 30h"},

		`maximumRedeliveries="3" redeliveryDelay="60000"`:      {"max_attempts: 4, backoff: 1m, max_backoff: 75s", "take 3m in place of 2m1s"},
		`maximumRedeliveries="3" useExponentialBackOff="true"`: {"max_attempts: 4, backoff: 1s, max_backoff: 31.25s", "take 7s in place of 31s"},
	} {
		t.Run(attributes, func(t *testing.T) {
			result := imported(t, redelivery("defaultEntry", attributes))
			wantPolicy(t, result, fmt.Sprintf(`{queues: {">": {%s}}, topics: {">": {%[1]s}}}`, want.settings))
			if notes := fmt.Sprint(result.Omitted); (want.note == "") != (notes == "[]") || !strings.Contains(notes, want.note) {
				t.Errorf("omitted %s; want %q", notes, want.note)
			}
		})
	}
}

func TestRetriesAndPolicyEntriesHavePatternsOfTheirOwn(t *testing.T) {
	document := imported(t, redelivery("redeliveryPolicyEntries", `queue="a.>" maximumRedeliveries="2"`)+
		`<policyEntry queue="a.b" queuePrefetch="5"/>`).Policy
	if p := document.Resolve("a.b"); p.MaxAttempts != 3 || p.Prefetch != 5 {
		t.Errorf("a.b has %d attempts and a prefetch of %d; want 3 and 5", p.MaxAttempts, p.Prefetch)
	}
	if p := document.Resolve("audit@a.b"); p.MaxAttempts != 7 {
		t.Errorf("a subscription to the topic a.b has the queue's %d attempts", p.MaxAttempts)
	}
	if q := document.Topics[">"]; q.MaxAttempts != nil {
		t.Error("topics of other names have their retries set")
	}
}
