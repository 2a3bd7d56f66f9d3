package policy

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/queue"
)

// everyKey gives each of a queue's keys a value of its own, which is not the default.
const everyKey = `
queues:
  jobs: {store_limit: 1GiB, memory_limit: 2MiB, cursor: memory, producer_flow_control: false, when_full: fail,
    full_timeout: 3s, prefetch: 4, ack_timeout: 5s, ordered: true, max_attempts: 6, backoff: 7s, max_backoff: 8s,
    retry_queue: again, dead_letter: failed, dedup_window: 9s, publish_quota: in, delivery_quota: out,
    key_header: shop, key_limit: 3MiB, on_expiry: drop, keep_acked: 15s, delete_after_idle: 16s, priorities: false, selector_aware: true,
    breaker: {enabled: true, per: key, failure_ratio: 0.1, slow_call: 10s, slow_ratio: 0.2, min_calls: 11,
      window: 12s, open_for: 13s, probes: 14}}
quotas: {in: {rate: 1/s}, out: {rate: 1/s}}`

func TestEveryKeyIsResolvedAndSpeltBack(t *testing.T) {
	d := parse(t, everyKey)
	given, resolved := d.Queues["jobs"], d.merge("jobs", false)
	for _, k := range queueKeys {
		if _, ok := k.Get(&given); !ok {
			t.Errorf("add %s to everyKey", k.Name)
		}
	}
	wantEqual(t, "spelt back", *Spell(&resolved), given)
}

func TestEveryResolvedFieldHasAKey(t *testing.T) {
	resolved := parse(t, everyKey).merge("jobs", false)
	wantAllChanged(t, resolved, queue.DefaultPolicy())
	wantAllChanged(t, *resolved.Breaker, defaultBreaker())
}

func wantAllChanged[T any](t *testing.T, resolved, defaults T) {
	t.Helper()
	for field, value := range reflect.ValueOf(resolved).Fields() {
		if reflect.DeepEqual(value.Interface(), reflect.ValueOf(defaults).FieldByIndex(field.Index).Interface()) {
			t.Errorf("no key decides %T.%s; add one, and a line in bind.go", resolved, field.Name)
		}
	}
}

func TestEveryFieldHasARowOfTheSameName(t *testing.T) {
	wantRows(t, usageKeys)
	wantRows(t, queueKeys)
	wantRows(t, quotaKeys)
	wantRows(t, overrideKeys)
	wantRows(t, scheduleKeys)
	wantRows(t, routeKeys)
}

func wantRows[T any](t *testing.T, keys table[T]) {
	t.Helper()
	var blank T
	fields := settingsByJSONName("", reflect.ValueOf(&blank).Elem())
	for _, k := range keys {
		field, ok := fields[k.Name]
		if !ok {
			t.Errorf("%T has no field that JSON calls %s", blank, k.Name)
			continue
		}
		field.Set(reflect.New(field.Type().Elem()))
		if k.field.unset(&blank); !field.IsNil() {
			t.Errorf("the row %s points at another field of %T", k.Name, blank)
		}
		delete(fields, k.Name)
	}
	wantEqual(t, "fields without a row", slices.Sorted(maps.Keys(fields)), nil)
}

func settingsByJSONName(prefix string, entry reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range entry.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous:
			maps.Copy(fields, settingsByJSONName(prefix, value))
		case value.Kind() == reflect.Struct:
			maps.Copy(fields, settingsByJSONName(prefix+name+".", value))
		case name != plansGroup && name != overridesGroup && name != headersGroup:
			fields[prefix+name] = value
		}
	}
	return fields
}

func TestSpellShowsDefaultsAndLeavesOutWhatMeansNone(t *testing.T) {
	const defaults = `"cursor":"disk","producer_flow_control":true,"when_full":"block","prefetch":1000,"ack_timeout":"5m",` +
		`"ordered":false,"priorities":true,"selector_aware":false,"max_attempts":7,"backoff":"1s","max_backoff":"10m",` +
		`"dead_letter":"jobs.dead","dedup_window":"10m","on_expiry":"dead_letter"`
	for settings, expected := range map[string]string{
		`{publish_quota: [], retry_queue: "", store_limit: 0, key_header: "", keep_acked: 0}`: `{` + defaults + `}`,
		`{breaker: on}`: `{` + defaults + `,"breaker":{"enabled":true,"per":"queue","failure_ratio":0.5,"slow_ratio":0.5,` +
			`"min_calls":20,"window":"30s","open_for":"30s","probes":1}}`,
	} {
		resolved := parse(t, "queues: {jobs: "+settings+"}").Resolve("jobs")
		resolved.Prefetch, resolved.DeadLetter = 1000, "jobs.dead"
		if got, err := json.Marshal(Spell(&resolved)); string(got) != expected {
			t.Errorf("got %s, %v\nwant %s", got, err, expected)
		}
	}
}

func TestHelpGivesTheTrueDefaults(t *testing.T) {
	resolved := parse(t, "queues: {jobs: {breaker: on}}").Resolve("jobs")
	defaults, plain, checked := Spell(&resolved), regexp.MustCompile(`\(default (\S+)\)`), 0
	for _, k := range queueKeys {
		if said := plain.FindStringSubmatch(k.Help); said != nil {
			value, _ := k.Get(defaults)
			wantEqual(t, k.Name, said[1], value)
			checked++
		}
	}
	if checked == 0 {
		t.Error("no help text names a default")
	}
}

func TestANarrowerPatternUndoesKeysAndHousekeeping(t *testing.T) {
	d := parse(t, `
queues:
  ">": {key_header: shop, key_limit: 1MiB, on_expiry: drop, keep_acked: 1h, delete_after_idle: 1h}
  plain: {key_header: "", key_limit: 0, on_expiry: dead-letter, keep_acked: 0, delete_after_idle: 0}`)
	wantEqual(t, "plain", parse(t, string(d.YAML())).Resolve("plain"), queue.DefaultPolicy())
}
