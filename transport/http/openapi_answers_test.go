package http_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/sluicetest"
)

// forbidUndescribed makes a field that the file does not name an error.
func forbidUndescribed(ref *openapi3.SchemaRef) {
	if ref == nil {
		return
	}
	forbidUndescribed(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		ref.Value.AdditionalProperties.Has = new(false)
		forbidUndescribed(property)
	}
}

func TestAnswersFitTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`
quotas: {api: {rate: 1/h, per: key}}
queues: {jobs: {publish_quota: [api], keep_acked: 1h}}
schedules: {yearly: {cron: "0 0 29 2 *", queue: reports}}`))
	a := api{t, cluster.URL()}
	doc, err := openapi3.NewLoader().LoadFromData([]byte(a.do("GET /v1/openapi.yaml", nil).body))
	if err != nil {
		t.Fatal(err)
	}
	ready := make(chan struct{})
	go func() {
		_ = cluster.Dial().Consume(t.Context(), "jobs", func(context.Context, *client.Message) error { return nil }, client.OnReady(func() { close(ready) }))
	}()
	<-ready

	paths := strings.NewReplacer("queues/{name}", "queues/jobs", "operations/{name}", "operations/first", "{id}", "1", "{name}", "api", "{names}", "api")
	for _, step := range []struct{ method, route, query, body string }{
		{"POST", "/v1/queues/{name}/pause", "", ""},
		{"POST", "/v1/queues/{name}/messages", "?key=ann&header=a=b&ttl=1h", "stored"},
		{"POST", "/v1/queues/{name}/messages", "?key=ann", "refused"},
		{"POST", "/v1/topics/{name}/messages", "", ""},
		{"POST", "/v1/quotas/{names}/acquire", "?key=bob", ""},
		{"PATCH", "/v1/policy", "", `{"set": {"usage": {"store": "1000TiB"}}}`},
		{"GET", "/readyz", "", ""},
		{"GET", "/v1/cluster", "", ""},
		{"GET", "/v1/usage", "", ""},
		{"GET", "/v1/queues", "", ""},
		{"GET", "/v1/queues/{name}", "", ""},
		{"GET", "/v1/queues/{name}/explain", "", ""},
		{"GET", "/v1/queues/{name}/messages", "", ""},
		{"GET", "/v1/quotas", "", ""},
		{"GET", "/v1/quotas/{name}", "", ""},
		{"GET", "/v1/policy", "", ""},
		{"POST", "/v1/queues/{name}/pause", "?key=ann", ""},
		{"GET", "/v1/queues/{name}", "", ""},
		{"GET", "/v1/queues/{name}/keys", "?key=ann", ""},
		{"GET", "/v1/messages/{id}", "", ""},
		{"GET", "/v1/replica/recount", "", ""},
		{"POST", "/v1/queues/{name}/redrive", "", ""},
		{"POST", "/v1/queues/{name}/replay", "?since=1h&dry_run", ""},
		{"POST", "/v1/queues/{name}/move", "?to=other&key=ann&operation=first", ""},
		{"GET", "/v1/operations", "", ""},
		{"GET", "/v1/operations/{name}", "", ""},
		{"DELETE", "/v1/operations/{name}", "", ""},
		{"GET", "/v1/schedules", "", ""},
		{"GET", "/v1/connections", "", ""},
		{"GET", "/v1/xa", "", ""},
		{"GET", "/v1/audit", "", ""},
		{"DELETE", "/v1/queues/{name}/messages", "", ""},
	} {
		line := step.method + " " + paths.Replace(step.route) + step.query
		got := a.do(line, strings.NewReader(step.body))
		described := doc.Paths.Value(step.route).GetOperation(step.method).Responses.Status(got.status)
		var value any
		if err := json.Unmarshal([]byte(got.body), &value); err != nil || described == nil {
			t.Errorf("%s: the file does not describe %d %s", line, got.status, got.body)
			continue
		}
		schema := described.Value.Content.Get("application/json").Schema
		forbidUndescribed(schema)
		if err := schema.Value.VisitJSON(value); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestTheOpenAPIFileDescribesAMemberThatWasRepaired(t *testing.T) {
	doc, err := openapi3.NewLoader().LoadFromFile("openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	answer, err := json.Marshal(cluster.Status{Nodes: []cluster.Member{{Role: cluster.RoleFollower, Integrity: cluster.Integrity{
		Condition: cluster.Rebuilding, Detail: "copying the state", Repairs: 1, LastRepair: &datadir.Repair{Cause: "a bad checksum"},
	}}}})
	var value any
	if err := errors.Join(err, json.Unmarshal(answer, &value)); err != nil {
		t.Fatal(err)
	}
	schema := doc.Components.Schemas["Cluster"]
	forbidUndescribed(schema)
	if err := schema.Value.VisitJSON(value); err != nil {
		t.Error(err)
	}
}
