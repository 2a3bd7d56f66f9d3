package activemq

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// importedFrom writes a folder of files, and imports its activemq.xml.
func importedFrom(t *testing.T, files map[string]string, given Properties) *Result {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	result, err := Import([]byte(files["activemq.xml"]), Surroundings{Dir: dir, Properties: given})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestAFolderOfFilesIsImportedWhole(t *testing.T) {
	result, err := Import([]byte(testdata(t, "conf/activemq.xml")), Surroundings{Dir: "testdata/conf"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(testdata(t, "conf.yaml"), string(result.YAML())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPlaceholdersAreExpandedAsBySpring(t *testing.T) {
	p := placeholders{
		given:    Properties{"env": "prod", "empty": ""},
		declared: Properties{"env": "test", "prod.queue": "jobs.${env}", "self": "${self}", "wide": strings.Repeat("${big}", 100), "big": strings.Repeat("x", 1000)},
	}
	for text, want := range map[string]string{
		"${env}": "prod", "${env:x}.${none:2 gb}": "prod.2 gb", "${${env}.queue}": "jobs.prod", "${none:${other:tcp://h:1}}": "tcp://h:1",
		"a${empty:x}${none:}": "a", "${none:-1}": "-1", "$env ${open": "$env ${open", "${none:DLQ.{queue}}": "DLQ.{queue}",
	} {
		if got, _, err := p.expand(text); got != want || err != nil {
			t.Errorf("%s is %q, %v; want %q", text, got, err, want)
		}
	}
	for text, want := range map[string]string{"${none}": "--properties", "${self}": "lead back", "${wide}": "more than"} {
		if _, _, err := p.expand(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v; want an error with %q", text, err, want)
		}
	}
}

func TestPropertiesAreReadAsAnyEditorSavesThem(t *testing.T) {
	const file = "! a comment\na = café,\\\n   two\nb:\\u00e9${c}"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, variant := range []string{file, wide, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), strings.ReplaceAll(file, "é", "\xe9")} {
		got, err := ParseProperties([]byte(variant))
		if diff := cmp.Diff(Properties{"a": "café,two", "b": "é${c}"}, got); diff != "" || err != nil {
			t.Errorf("%q: %v (-want +got):\n%s", variant, err, diff)
		}
	}
}

func TestEachWayToDeclarePropertiesIsFollowed(t *testing.T) {
	const configurer = `<bean class="org.springframework.context.support.PropertySourcesPlaceholderConfigurer">%s</bean>`
	for _, declaration := range []string{
		fmt.Sprintf(configurer, `<property name="location" value="classpath:b.properties"/>`),
		fmt.Sprintf(configurer, `<property name="locations"><list><value>a.properties</value><value>file:${unknown}/conf/b.properties</value></list></property>`),
		fmt.Sprintf(configurer, `<property name="properties"><props><prop key="store"> 3 gb </prop></props></property>`),
		`<context:property-placeholder location="file:${activemq.conf}/a.properties, file:///no/such/folder/b.properties"/>`,
		`<cm:property-placeholder persistent-id="broker"><cm:default-properties><cm:property name="store" value="1"/></cm:default-properties></cm:property-placeholder>`,
		`<ext:property-placeholder><ext:default-properties><ext:property name="store" value="3 gb"/></ext:default-properties></ext:property-placeholder>`,
		`<import resource="more.xml"/>`,
	} {
		files := map[string]string{
			"activemq.xml": `<blueprint>` + declaration + `<storeUsage limit="${store:2 gb}"/><tempUsage limit="${temp}"/></blueprint>`,
			"more.xml":     `<beans><context:property-placeholder location="b.properties"/></beans>`,
			"a.properties": "store=1 gb", "b.properties": "store=3 gb\ntemp=1", "broker.cfg": "store=3 gb",
		}
		t.Run(declaration, func(t *testing.T) {
			result := importedFrom(t, files, Properties{"temp": "4 gb"})
			if wantPolicy(t, result, "usage: {store: 3GiB, temp: 4GiB}"); len(result.Omitted) > 0 {
				t.Errorf("omitted %v", result.Omitted)
			}
		})
	}
}

func TestADefaultIsALossOnlyForANameWhoseFileIsMissing(t *testing.T) {
	const missing = `<context:property-placeholder location="http://me:example@localhost/gone.properties"/>`
	if result := imported(t, missing+`<storeUsage limit="${limit:2 gb}"/>`); len(result.Omitted) != 1 || result.Omitted[0].Loses {
		t.Errorf("omitted %v; want only the file", result.Omitted)
	}
	result := imported(t, missing+composite(`name="${in:a}"`, toB))
	if len(result.Losses()) != 1 || strings.Contains(string(result.YAML()), "example") {
		t.Errorf("want one loss, and no login:\n%s", result.YAML())
	}
}

func TestBeansAndReferencesMeanWhatElementsDo(t *testing.T) {
	const want = `
queues: {">": {priorities: false}, a: {dead_letter: failed}}
topics: {">": {dead_letter: ""}}
`
	const class = `class="org.apache.activemq.broker.region.policy.`
	translates(t, map[string]string{
		`<blueprint><ext:property-placeholder placeholder-prefix="$[" placeholder-suffix="]"/><broker>` +
			withStrategy(`queue="$[name:a]"`, `<sharedDeadLetterStrategy deadLetterQueue="failed"/>`) + `</broker></blueprint>`: want + "#1",
		`<beans><amq:queue id="q" physicalName="failed"/><amq:sharedDeadLetterStrategy id="s" deadLetterQueue="#q"/>
		 <broker><policyEntry queue="a"><deadLetterStrategy><ref bean="s"/></deadLetterStrategy></policyEntry></broker></beans>`: want + "#2",
		`<beans><bean class="org.apache.activemq.broker.BrokerService" init-method="start"><property name="destinationPolicy" ref="map"/></bean>
		 <bean id="map" ` + class + `PolicyMap"><property name="policyEntries"><list>
		   <bean ` + class + `PolicyEntry"><property name="queue" value="a"/><property name="deadLetterStrategy">
		     <bean ` + class + `SharedDeadLetterStrategy"><property name="deadLetterQueue">
		       <bean class="org.apache.activemq.command.ActiveMQQueue"><constructor-arg value="failed"/></bean>
		 </property></bean></property></bean></list></property></bean></beans>`: want + "#3",
	})
}

func TestImportedFilesAreReadAndNamedInOmissions(t *testing.T) {
	result := importedFrom(t, map[string]string{
		"activemq.xml": `<beans><import resource="entries.xml"/><import resource="loop.xml"/><broker destinationPolicy="#map"/></beans>`,
		"entries.xml":  "<beans><policyMap id='map'>\n<policyEntry queue='>' prioritizedMessages='true' useCache='false'/></policyMap></beans>",
		"loop.xml":     `<beans><import resource="loop.xml"/></beans>`,
	}, nil)
	wantPolicy(t, result, `{queues: {">": {priorities: true}}, topics: {">": {priorities: false}}}`)
	for _, want := range []string{"entries.xml, line 2: <policyEntry useCache>", "more than 64 files"} {
		if got := fmt.Sprint(result.Omitted); !strings.Contains(got, want) {
			t.Errorf("no %q in %s", want, got)
		}
	}
}
