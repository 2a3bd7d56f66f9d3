package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/sluicemq/sluice/sluicetest"
)

func TestMetricsCountWhatHappenedAndFollowTheConventions(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(`{usage: {metadata: 16KiB}, quotas: {api: {rate: 2/h}}, queues: {">": {publish_quota: [api]}}}`))
	for _, status := range []int{http.StatusCreated, http.StatusCreated, http.StatusTooManyRequests} {
		a.expect(`POST /v1/queues/a%22b/messages`, "hello", status)
	}
	text := a.do("GET /metrics", nil).body
	for _, series := range []string{
		`sluice_queue_messages{queue="a\"b",state="ready"} 2`,
		`sluice_queue_published_total{queue="a\"b"} 2`,
		`sluice_quota_admitted_total{quota="api"} 2`,
		`sluice_node_quota_refused_total{quota="api"} 1`,
		`sluice_node_refused_publishes_total{code="quota_exceeded"} 1`,
		`sluice_usage_limit_bytes{meter="metadata"} 16384`,
		`sluice_metadata_bytes{kind="dedup_ids"} 0`,
		`sluice_metadata_limit_bytes{kind="queues"} 13312`,
		`sluice_node_refused_publishes_total{code="metadata_full"} 0`,
		`sluice_node_is_leader 1`,
		`sluice_node_condition{condition="sound"} 1`,
		`sluice_node_condition{condition="unsure"} 0`,
		`sluice_node_condition{condition="damaged"} 0`,
		`sluice_node_condition{condition="rebuilding"} 0`,
		`sluice_node_condition{condition="stalled"} 0`,
		`sluice_node_condition{condition="disputed"} 0`,
		`sluice_node_repairs_total 0`,
	} {
		if !strings.Contains(text, "\n"+series+"\n") {
			t.Errorf("no %s in:\n%s", series, text)
		}
	}
	if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestOnlyTheFullestQueuesGetSeriesOfTheirOwn(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1))
	c := cluster.Dial()
	for i := range 601 {
		if _, err := c.PublishAsync(t.Context(), fmt.Sprint("q", min(i, 599)), nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	text := api{t, cluster.URL()}.do("GET /metrics", nil).body
	if got := strings.Count(text, "\nsluice_queue_bytes{"); got != 500 {
		t.Errorf("%d queues have series, want 500", got)
	}
	for _, series := range []string{`sluice_queue_published_total{queue="q599"} 2`, "sluice_queues 600", `sluice_messages{state="ready"} 601`} {
		if !strings.Contains(text, "\n"+series+"\n") {
			t.Errorf("no %s", series)
		}
	}
}

func TestProfilesAreOffUnlessAskedFor(t *testing.T) {
	newAPI(t).expect("GET /debug/pprof/", "", http.StatusNotFound)
}
