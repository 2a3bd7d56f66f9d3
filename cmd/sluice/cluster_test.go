package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/cluster"
)

func expectStatusText(t *testing.T, answer, want string) {
	t.Helper()
	status, err := decodeAnswer[cluster.Status]([]byte(answer))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, "\n"+clusterText(status)); diff != "" {
		t.Errorf("want (-) and got (+) differ:\n%s", diff)
	}
}

func TestStatusShowsConditionsRepairsAndScrubs(t *testing.T) {
	expectStatusText(t, `{"leader": "n1", "nodes": [
		{"name": "n1", "role": "leader", "healthy": true, "condition": "sound", "scrubs": 3, "scrub_age_seconds": 7500},
		{"name": "n2", "role": "follower", "condition": "rebuilding", "detail": "copying the state", "lag": 9, "repairs": 2,
			"scrub_age_seconds": 4, "last_repair": {"at": "2026-03-01T13:00:00+01:00", "cause": "a bad checksum"}},
		{"name": "n3", "role": "follower", "condition": "sound", "scrubs": 1},
		{"name": "old", "role": "follower", "healthy": true, "version": "v0.1.0"},
		{"name": "silent", "role": "follower"}]}`, `
NAME    ROLE      HEALTH      LAG  REPAIRS  SCRUBBED   ADDRESS  VERSION
n1      leader    ready       0    0        2h 5m ago  -        -
n2      follower  rebuilding  9    2        not yet    -        -
n3      follower  not ready   0    0        0s ago     -        -
old     follower  ready       0    -        -          -        v0.1.0
silent  follower  not ready   0    -        -          -        -
n2: copying the state
n2 was last repaired at 2026-03-01 12:00:00 UTC: a bad checksum
`)
}

func TestWhatANodeSaysOfItsDamageStaysOnItsOwnLine(t *testing.T) {
	expectStatusText(t, `{"nodes": [{"name": "n1", "role": "follower", "condition": "damaged", "detail": "%s\u001b[2J\nn2: fine",
		"repairs": 1, "last_repair": {"at": "2026-03-01T12:00:00Z", "cause": "a\r\n\u202eb"}}]}`, `
NAME  ROLE      HEALTH   LAG  REPAIRS  SCRUBBED  ADDRESS  VERSION
n1    follower  damaged  0    1        not yet   -        -
n1: %s\x1b[2J\nn2: fine
n1 was last repaired at 2026-03-01 12:00:00 UTC: a\r\n\u202eb
There is no leader.`)
}
