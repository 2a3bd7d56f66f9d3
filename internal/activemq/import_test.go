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
	result, err := Import([]byte(file), Surroundings{})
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

// translates requires each file to give its policy, with nothing left out.
func translates(t *testing.T, policies map[string]string) {
	t.Helper()
	for file, yaml := range policies {
		t.Run(yaml, func(t *testing.T) {
			result := imported(t, file)
			if wantPolicy(t, result, yaml); len(result.Omitted) > 0 {
				t.Errorf("omitted %v", result.Omitted)
			}
		})
	}
}

func TestFragmentsInAnyLetterCaseAreTranslated(t *testing.T) {
	translates(t, map[string]string{
		`<STOREUSAGE Limit="2 G"/> <tempusage limit="1024"/>`: `usage: {store: 2GiB, temp: 1KiB}`,
		`<systemUsage sendFailIfNoSpace="TRUE"/>`:             `queues: {">": {when_full: fail}}`,
		`<broker/>`: `queues: {">": {priorities: false}}`,

		`<policyentry Queue="A.>" memorylimit="1MB"><pendingqueuepolicy><VMQueueCursor/></pendingqueuepolicy></policyentry>`: `
queues: {">": {priorities: false}, "A.>": {memory_limit: 1MiB, cursor: memory}}
topics: {">": {memory_limit: 0, cursor: disk}}`,
		`<defaultEntry><policyEntry queuePrefetch="2147483647"><pendingQueuePolicy><fileQueueCursor/></pendingQueuePolicy></policyEntry></defaultEntry>`: `
queues: {">": {prefetch: 1000000, cursor: disk, priorities: false}}
topics: {">": {prefetch: 1000}}`,
		`<policyEntry topic="t" durableTopicPrefetch="0" memoryLimit="1g"><pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
		 <deadLetterStrategy><individualDeadLetterStrategy topicSuffix=".x"/></deadLetterStrategy></policyEntry>`: `
queues: {">": {priorities: false}}
topics: {t: {prefetch: 0, memory_limit: 1GiB, cursor: memory, dead_letter: ActiveMQ.DLQ.Topic.t.x}}`,
		`<policyEntry queue="a.>" sendFailIfNoSpace="false"/><policyEntry queue="a.b"/><systemUsage sendFailIfNoSpace="true"/>`: `
queues: {">": {when_full: fail, priorities: false}, "a.>": {when_full: block}, a.b: {when_full: fail}}
topics: {">": {when_full: fail}}`,
		`<policyEntry queue=">"><deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ." processExpired="false"/></deadLetterStrategy></policyEntry>`: `
queues: {">": {dead_letter: "DLQ.{queue}", on_expiry: drop, priorities: false}}
topics: {">": {dead_letter: "", on_expiry: dead_letter}}`,
		`<broker schedulePeriodForDestinationPurge="10000"><policyEntry queue="a.>" gcInactiveDestinations="true"/><policyEntry queue="a.b"/>
		 <policyEntry queue="c" gcInactiveDestinations="true" inactiveTimoutBeforeGC="30000"/></broker>`: `
queues: {">": {priorities: false}, "a.>": {delete_after_idle: 1m}, a.b: {delete_after_idle: 0}, c: {delete_after_idle: 30s}}
topics: {">": {delete_after_idle: 0}}`,
		`<policyEntry queue=">" prioritizedMessages="true"/><policyEntry queue="to do@eu, topic://a" prioritizedMessages="no"/><policyEntry queue="b"/>`: `
queues: {">": {priorities: true}, to%20do%40eu: {priorities: false}, b: {priorities: false}}
topics: {">": {priorities: false}, a: {priorities: false}}`,
		`<policyEntry queue=">"/><defaultEntry><policyEntry prioritizedMessages="true"/></defaultEntry>`: `
queues: {">": {priorities: false}}
topics: {">": {priorities: true}}`,
		`<policyEntry topic="a"><subscriptionRecoveryPolicy><timedSubscriptionRecoveryPolicy recoverDuration="5000"/></subscriptionRecoveryPolicy></policyEntry>`: `
queues: {">": {priorities: false}}
topics: {a: {keep_acked: 5s}}`,
	})
}

// omits requires each file to have one omission, which has the text and is a loss or not.
func omits(t *testing.T, loses bool, reasons map[string]string) {
	t.Helper()
	for file, part := range reasons {
		omitted := imported(t, file).Omitted
		if len(omitted) != 1 || !strings.Contains(omitted[0].String(), part) || omitted[0].Loses != loses {
			t.Errorf("%s\nomitted %+v; want one with %q, and loses=%v", file, omitted, part, loses)
		}
	}
}

func withStrategy(covers, strategy string) string {
	return fmt.Sprintf(`<policyEntry %s><deadLetterStrategy>%s</deadLetterStrategy></policyEntry>`, covers, strategy)
}

func TestHarmlessOmissionsAreListed(t *testing.T) {
	omits(t, false, map[string]string{
		`<memoryUsage percentOfJvmHeap="70"/>`:                    "no JVM heap",
		`<storeUsage limit="${store}"/>`:                          "${store} has no value",
		`<policyEntry tempQueue="true" queuePrefetch="1"/>`:       "names no queue or topic",
		`<policyEntry queue="a" queuePrefech="1"/>`:               "<policyEntry queuePrefech>",
		`<policyEntry topic=">" memoryLimit="1mb"/>`:              "keep their usual 32MiB",
		`<broker producerSystemUsagePortion="70"/>`:               "only with splitSystemUsage",
		`<broker splitSystemUsageForProducersConsumers="false"/>`: "always keeps a share",
		`<plugins><loggingBrokerPlugin logAll="true"/></plugins>`: "--log-level",
		`<discardingDLQBrokerPlugin/>`:                            "kept as a dead letter",
		`<beans><broker/><import resource="jetty.xml"/></beans>`:  "console",

		withStrategy(`queue="a"`, "<discarding/>"):                          "kept as a dead letter",
		withStrategy(`queue="ActiveMQ.DLQ"`, "<sharedDeadLetterStrategy/>"): "its own dead letters",

		`<broker><policyEntry queue="a" gcInactiveDestinations="true"/></broker>`:                         "only with schedulePeriodForDestinationPurge",
		`<policyEntry queue="a"/><policyEntry queue="a"/>`:                                                `an earlier entry has "queue://a"`,
		`<policyEntry queue="a.>" queuePrefetch="1"/><policyEntry queue="*.b"/>`:                          "gets the settings of both",
		`<policyEntry queue=">" topic=">"/><defaultEntry><policyEntry queuePrefetch="1"/></defaultEntry>`: "already cover every queue",
		`<policyEntry queue="a"><pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy></policyEntry>`:  "caps nothing",
		`<broker splitSystemUsageForProducersConsumers="true" consumerSystemUsagePortion="10"/>`:          "whatever --producer-share leaves",
	})
}

func TestWhatWouldLoseMessagesOrClientsIsMarked(t *testing.T) {
	omits(t, true, map[string]string{
		`<policyEntry queue="${name}" queuePrefetch="1"/>`:                          "${name} has no value",
		`<policyEntry queue="#{names.jobs}"/>`:                                      "not evaluated",
		`<policyEntry queue="a" prioritizedMessages="${p}"/>`:                       "${p} has no value",
		`<policyEntry queue="a,` + strings.Repeat("b", 300) + `"/>`:                 "use at most 255",
		`<policyEntry queue="a" allConsumersExclusiveByDefault="true"/>`:            "consumer.exclusive",
		`<broker useMirroredQueues="true"/>`:                                        "keep: true",
		`<destinationInterceptors><mirroredQueue/></destinationInterceptors>`:       "keep: true",
		`<plugins><bean class="com.example.Router"/></plugins>`:                     "runs no Java",
		`<plugins><somePlugin/></plugins>`:                                          "<somePlugin>",
		`<broker destinationPolicy="#elsewhere"/>`:                                  "not in this file",
		`<networkConnectors><networkConnector uri="static:x"/></networkConnectors>`: "no other broker",
		`<beans><broker/><import resource="camel.xml"/></beans>`:                    `"camel.xml" may have routes`,
		`<transportConnector uri="mqtt+nio://0.0.0.0:1883"/>`:                       "mqtt://",
		`<simpleAuthenticationPlugin anonymousAccessAllowed="true"/>`:               "--allow-anonymous",
		`<jaasAuthenticationPlugin configuration="karaf"/>`:                         "sluice user add",

		withStrategy(`topic="a.>"`, "<individualDeadLetterStrategy/>"):                                "for each topic",
		withStrategy(`queue="a"`, `<individualDeadLetterStrategy queuePrefix="${p}"/>`):               "${p} has no value",
		withStrategy(`queue="a"`, `<individualDeadLetterStrategy useQueueForQueueMessages="false"/>`): "always go to a queue",
		withStrategy(`queue="a"`, `<sharedDeadLetterStrategy deadLetterQueue="topic://dead"/>`):       "always go to a queue",
		withStrategy(`queue="a"`, `<sharedDeadLetterStrategy processNonPersistent="true"/>`):          "send it as persistent",
	})
}

func TestConnectorsGiveTheNodesPorts(t *testing.T) {
	result := imported(t, `<transportConnector uri="nio+ssl://${host}:${port:61617}?a=b:1"/>
		<transportConnector uri="stomp+ssl://[::]:61613"/>
		<transportConnector uri="ssl://0.0.0.0:5000"/>
		<transportConnector uri="tcp://0.0.0.0:61617"/>`)
	if want := (Node{OpenWirePort: 61617, TLS: true}); result.Node != want {
		t.Errorf("the node is %+v; want %+v", result.Node, want)
	}
	if losses := result.Losses(); len(losses) != 2 || losses[0].Line != 3 || losses[1].Line != 4 {
		t.Errorf("the losses are %v; want the second port, and the one without TLS", losses)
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
		if _, err := Import([]byte(file), Surroundings{}); err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("%.60q: got %v; want an error with %q", file, err, part)
		}
	}
}

func FuzzOutputCanBeApplied(f *testing.F) {
	f.Add(testdata(f, "activemq.xml"))
	f.Add(`<policyEntry queue="a&#10;usage: {store: 1}, *.b" memoryLimit="1k"/><defaultEntry><policyEntry/></defaultEntry>`)
	f.Add(testdata(f, "conf/activemq.xml"))
	f.Add(`<broker><property name="a&#13;usage: {store: 1}" value="b"/><plugins id="p"><ref bean="p"/></plugins></broker>`)
	f.Fuzz(func(t *testing.T, file string) {
		if result, err := Import([]byte(file), Surroundings{}); err == nil {
			wantPolicy(t, result, string(result.YAML()))
		}
	})
}
