package activemq

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluicemq/sluice/fsm/policy"
)

func testdata(t testing.TB, name string) string {
	t.Helper()
	file, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

func imported(t *testing.T, file string) *Result {
	t.Helper()
	result, err := Import([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantPolicy(t *testing.T, got *Result, yaml string) {
	t.Helper()
	want, err := policy.Parse([]byte(yaml))
	if err != nil {
		t.Fatal(err)
	}
	if differences := policy.Diff(want, got.Policy); len(differences) > 0 {
		t.Errorf("the policy differs: %v", differences)
	}
}

func TestWholeFileBecomesPolicyNodeSettingsAndOmissions(t *testing.T) {
	file := testdata(t, "activemq.xml")
	windows := strings.ReplaceAll(file, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(windows, "UTF-8", "UTF-16", 1))
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"plain": file, "Windows": "\ufeff" + windows, "UTF-16": wide,
		"Latin-1":  strings.Replace(file, "UTF-8", "ISO-8859-1", 1) + "<!-- caf\xe9 -->",
		"prefixed": strings.ReplaceAll(file, "storeUsage", "amq:storeUsage"),
	} {
		if diff := cmp.Diff(testdata(t, "policy.yaml"), string(imported(t, file).YAML())); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestFragmentsInAnyLetterCaseAreTranslated(t *testing.T) {
	for file, yaml := range map[string]string{
		`<STOREUSAGE Limit="2 G"/> <tempusage limit="1024"/>`: `usage: {store: 2GiB, temp: 1KiB}`,
		`<systemUsage sendFailIfNoSpace="TRUE"/>`:             `queues: {">": {when_full: fail}}`,

		`<policyentry Queue="A.>" memorylimit="1MB"><pendingqueuepolicy><VMQueueCursor/></pendingqueuepolicy></policyentry>`: `
queues: {"A.>": {memory_limit: 1MiB, cursor: memory}}`,
		`<defaultEntry><policyEntry queuePrefetch="2147483647"><pendingQueuePolicy><fileQueueCursor/></pendingQueuePolicy></policyEntry></defaultEntry>`: `
queues: {">": {prefetch: 1000000, cursor: disk}}`,
		`<policyEntry topic="t" durableTopicPrefetch="0" memoryLimit="1k"><pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
		 <deadLetterStrategy><individualDeadLetterStrategy topicSuffix=".x"/></deadLetterStrategy></policyEntry>`: `
queues: {t: {prefetch: 0, memory_limit: 1KiB, cursor: memory, dead_letter: ActiveMQ.DLQ.Topic.t.x}}`,
		`<policyEntry queue="a.>" sendFailIfNoSpace="false"/><policyEntry queue="a.b"/><systemUsage sendFailIfNoSpace="true"/>`: `
queues: {">": {when_full: fail}, "a.>": {when_full: block}, a.b: {when_full: fail}}`,
		`<policyEntry queue=">"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processExpired="false"/></deadLetterStrategy></policyEntry>`: `
queues: {">": {dead_letter: "DLQ.{queue}", on_expiry: drop}}`,
		`<broker schedulePeriodForDestinationPurge="10000"><policyEntry queue="a.>" gcInactiveDestinations="true"/><policyEntry queue="a.b"/>
		 <policyEntry queue="c" gcInactiveDestinations="true" inactiveTimoutBeforeGC="30000"/></broker>`: `
queues: {"a.>": {delete_after_idle: 1m}, a.b: {delete_after_idle: 0}, c: {delete_after_idle: 30s}}`,
	} {
		t.Run(yaml, func(t *testing.T) {
			result := imported(t, file)
			if wantPolicy(t, result, yaml); len(result.Omitted) > 0 {
				t.Errorf("omitted %v", result.Omitted)
			}
		})
	}
}

func TestWhatCannotBeCarriedOverIsListed(t *testing.T) {
	const dead = `<policyEntry queue=%q><deadLetterStrategy><%s/></deadLetterStrategy></policyEntry>`
	for file, part := range map[string]string{
		`<memoryUsage percentOfJvmHeap="70"/>`:                        "no JVM heap",
		`<storeUsage limit="${store}"/>`:                              "placeholder",
		`<policyEntry queue="${name}" queuePrefetch="1"/>`:            "placeholder",
		`<policyEntry tempQueue="true" queuePrefetch="1"/>`:           "names no queue or topic",
		`<policyEntry queue="a b" queuePrefetch="1"/>`:                "has a space",
		`<policyEntry queue="a,b c"/>`:                                "<policyEntry queue>",
		`<policyEntry queue="a" queuePrefech="1"/>`:                   "<policyEntry queuePrefech>",
		`<broker producerSystemUsagePortion="70"/>`:                   "only with splitSystemUsage",
		`<broker splitSystemUsageForProducersConsumers="false"/>`:     "always keeps a share",
		fmt.Sprintf(dead, "a", "discarding"):                          "keeps dead letters",
		fmt.Sprintf(dead, "ActiveMQ.DLQ", "sharedDeadLetterStrategy"): "its own dead letters",

		`<policyEntry topic="a.>"><deadLetterStrategy><individualDeadLetterStrategy/></deadLetterStrategy></policyEntry>`: "for each topic",
		`<broker><policyEntry queue="a" gcInactiveDestinations="true"/></broker>`:                                         "only with schedulePeriodForDestinationPurge",

		`<policyEntry topic="a" topicPrefetch="1"/><policyEntry queue="a"/>`:                             `another entry has "a"`,
		`<policyEntry queue=">"/><defaultEntry><policyEntry queuePrefetch="1"/></defaultEntry>`:          "already covers every queue",
		`<policyEntry queue="a"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>`: "caps nothing",
		`<broker splitSystemUsageForProducersConsumers="true" consumerSystemUsagePortion="10"/>`:         "whatever --producer-share leaves",
	} {
		t.Run(file, func(t *testing.T) {
			result := imported(t, file)
			if wantPolicy(t, result, "{}"); len(result.Omitted) != 1 || !strings.Contains(fmt.Sprint(result.Omitted), part) {
				t.Errorf("omitted %v; want one with %q", result.Omitted, part)
			}
		})
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	for file, part := range map[string]string{
		"":                                      "has no <broker>",
		"<beans><bean/></beans>":                "has no <broker>",
		"<broker>\n<systemUsage>\n</broker>":    "line 3: the XML is broken",
		"\n<broker>\n":                          "close the <broker> of line 2",
		"<broker/>\n<broker/>":                  "line 2: a second <broker>",
		"\n<storeUsage limit='1,5 gb'/>":        `line 2: limit of <storeUsage> is "1,5 gb"; write a size`,
		"<systemUsage sendFailIfNoSpace='si'/>": "write true or false",

		"<policyEntry queue='a' queuePrefetch='-1'/>":                  "a whole number from 0",
		"<policyEntry queue='a' memoryLimit='1mb' memoryLimit='2mb'/>": "line 1: <policyEntry> has memoryLimit twice",
		"<storeUsage limit='1mb'/>\n<storeUsage limit='2mb'/>":         "line 2: a second limit",
		`<!DOCTYPE b [<!ENTITY e "1gb">]><storeUsage limit="&e;"/>`:    "invalid character entity",
		strings.Repeat("<broker>", maxDepth+1):                         "nest more than 64 deep",
		"<broker/>" + strings.Repeat(" ", MaxFileBytes):                "larger than 1MiB",
	} {
		if _, err := Import([]byte(file)); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%.60q: got %v; want an error with %q", file, err, part)
		}
	}
}

func FuzzOutputCanBeApplied(f *testing.F) {
	f.Add(testdata(f, "activemq.xml"))
	f.Add(`<policyEntry queue="a&#10;usage: {store: 1}, *.b" memoryLimit="1k"/><defaultEntry><policyEntry/></defaultEntry>`)
	f.Fuzz(func(t *testing.T, file string) {
		if result, err := Import([]byte(file)); err == nil {
			wantPolicy(t, result, string(result.YAML()))
		}
	})
}
