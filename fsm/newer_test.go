package fsm

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/codec/codectest"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

func applyAlone(t *testing.T, command Command) (*Effects, error) {
	t.Helper()
	disk, err := store.Open(vfs.NewMem(), "/state", slog.Default(), store.Alarms{Halt: func(err error) { panic(err) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = disk.Close() })
	m, err := Open(disk)
	if err != nil {
		t.Fatal(err)
	}
	logged, _ := AppendCommand(new(codec.Coder), nil, 1, command)
	return m.Apply(Entry{Position: Position{Index: 1, Time: 1}, Batches: []Batch{{Owner: 1, Commands: [][]byte{logged}}}})
}

func expectUpgrade(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), "upgrade this node") {
		t.Errorf("%s: got %v", what, err)
	}
}

func TestACommandFromALaterReleaseStopsTheReplica(t *testing.T) {
	change := func(text string) Command { return &ChangePolicy{Change: []byte(text)} }
	for what, command := range map[string]Command{
		"action":         &Manage{Queue: "jobs", Action: Redrive + 1},
		"verdict":        &Settle{Ending: queue.Ending{Verdict: queue.Repeated + 1}},
		"queue kind":     &Subscribe{Queue: "jobs", Kind: queue.Subscriber + 1},
		"result":         &Release{Result: limits.Abandoned + 1},
		"level":          &RaiseLevel{Level: codec.Latest + 1},
		"ephemeral kind": &Register{Ephemeral: Ephemeral{Kind: TemporaryTopic + 1}},
		"meter kind":     &Earmark{account.Claim{MeterID: account.MeterID{Kind: account.MetadataMeter + 1}}},
		"edit":           change(`{"rename": ["jobs"]}`),
		"key":            change(`{"set": {"queues": {"jobs": {"novelty": 1}}}}`),
		"queue's value":  change(`{"set": {"queues": {"jobs": {"cursor": "novelty"}}}}`),
		"quota's value":  change(`{"set": {"quotas": {"api": {"algorithm": "novelty"}}}}`),
		"notation":       change(`{"set": {"quotas": {"api": {"rate": "5 a fortnight"}}}}`),
		"unset key":      change(`{"unset": [{"section": "quotas", "name": "api", "key": "novelty"}]}`),
		"unset section":  change(`{"unset": [{"section": "novelty"}]}`),
		"behind a fault": change(`{"delete_quotas": ["absent"], "set": {"quotas": {"api": {"per": "novelty"}}}}`),
	} {
		_, err := applyAlone(t, command)
		expectUpgrade(t, what, err)
	}
}

func TestARecordFromALaterReleaseIsNotRead(t *testing.T) {
	var coder codec.Coder
	const noSuchTimer, noKey, noRef = 100, 0, 0
	expectUpgrade(t, "timer", coder.Decode(codec.Original, []byte{noSuchTimer, noKey, noRef}, new(queue.Timer)))
	expectUpgrade(t, "chore", coder.Decode(codec.Original, codectest.Encode(&chore{kind: expireBranch + 1}), new(chore)))
	expectUpgrade(t, "queue", coder.Decode(codec.Original, codectest.Encode(&queue.Queue{Kind: queue.Subscriber + 1}), new(queue.Queue)))
	_, err := (&document{json: `{"quotas": {"api": {"algorithm": "novelty"}}}`}).parse()
	expectUpgrade(t, "policy", err)
}

func TestAChangeThatDoesNotSuitThePolicyIsOnlyRefused(t *testing.T) {
	for _, text := range []string{
		`{"delete_quotas": ["absent"]}`,
		`{"unset": [{"section": "quotas", "name": "absent", "key": "rate"}]}`,
		`{"set": {"queues": {"jobs": {"publish_quota": ["absent"]}}}}`,
	} {
		effects, err := applyAlone(t, &ChangePolicy{Change: []byte(text)})
		if err != nil || effects.Answers[0].Refusal == nil {
			t.Errorf("%s: got %+v, %v", text, effects, err)
		}
	}
}

func TestAChangeThatWouldStopTheReplicasIsNotProposed(t *testing.T) {
	novelty := limits.Algorithm("novelty")
	for _, change := range []policy.Change{
		{Set: policy.Document{Quotas: map[string]policy.Quota{"api": {Algorithm: &novelty}}}},
		{Unset: []policy.Place{{Section: policy.QueuesSection, Name: "jobs", Key: "novelty"}}},
	} {
		if _, err := NewChangePolicy(change); err == nil || !strings.Contains(err.Error(), "novelty") {
			t.Errorf("%+v: got %v", change, err)
		}
	}
}
