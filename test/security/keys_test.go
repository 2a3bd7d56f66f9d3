package security

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// Every key of a quota begins with this.
const secret = "sk_live"

var fingerprints = regexp.MustCompile(`hidden:[0-9a-f]{16}`)

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// keyed is three nodes with secret keys wherever a quota can have them.
type keyed struct {
	clustertest.Fixture
	log *logBuffer
}

func newKeyed(t *testing.T) keyed {
	log := new(logBuffer)
	k := keyed{clustertest.ThreeNodes(t, sluicetest.Logger(slog.New(slog.NewTextHandler(log, nil)))), log}
	k.ask(k.Client, "PUT /v1/users/root", `{"password": "a long password", "rights": {"admin": [">"]}}`)
	k.Client = k.as("root", 0)
	for name, rights := range map[string]string{
		"viewer": `{"view": [">"]}`, "owner": `{"admin": ["api", "bank", "intake"], "view": [">"]}`, "neighbour": `{"admin": ["jobs"], "view": [">"]}`,
	} {
		k.ask(k.Client, "PUT /v1/users/"+name, `{"password": "a long password", "rights": `+rights+`}`)
	}
	k.Set(`
quotas:
  api: {rate: 1/d, per: key, plans: {pro: {rate: 9/d}}, overrides: {sk_live_big: {rate: 5/d}}}
  bank: {algorithm: breaker, per: key}
  intake: {rate: 1/d, per: key, overrides: {sk_live_sender: {rate: 1/h}}}
queues: {inbox: {publish_quota: [intake]}, jobs: {backoff: 10ms}}`)
	for _, line := range []string{
		"PUT /v1/plans/pro/keys/sk_live_pro", "POST /v1/quotas/api/reset?key=sk_live_big", "POST /v1/quotas/api,bank/acquire?key=sk_live_big",
		"POST /v1/quotas/api/acquire?key=sk_live_small", "POST /v1/quotas/intake/acquire?key=sk_live_sender",
	} {
		k.ask(k.Client, line, "")
	}
	k.On("jobs").Number(5)
	k.On("inbox").Begin(nil, client.Key("sk_live_sender"))
	k.On("jobs").Consume(func(ctx context.Context, _ *client.Message) error {
		_, err := k.Client.TryAcquire(ctx, "api", 1, client.QuotaKey("sk_live_small"))
		return err
	})
	for _, queue := range []string{"inbox", "jobs"} {
		testkit.Await(k, "a refusal in the report on "+queue, func() string { return k.ask(k.Client, "GET /v1/queues/"+queue+"/explain", "") },
			func(report string) bool { return strings.Contains(report, secret) })
	}
	return k
}

func (k keyed) as(user string, node int) *client.Client {
	return k.Cluster.Nodes()[node].Dial(client.Credentials(user, "a long password"), client.OnError(func(error) {}))
}

func (k keyed) try(c *client.Client, line, body string) (string, error) {
	method, path, _ := strings.Cut(line, " ")
	answer, err := c.Do(k.Ctx, method, path, []byte(body))
	return string(answer), err
}

func (k keyed) ask(c *client.Client, line, body string) string {
	k.Helper()
	answer, err := k.try(c, line, body)
	k.Must(err)
	return answer
}

// read asks the HTTP port, which has the console too.
func (k keyed) read(user, path string) string {
	k.Helper()
	request, err := http.NewRequestWithContext(k.Ctx, http.MethodGet, k.Cluster.Nodes()[1].URL()+path, nil)
	k.Must(err)
	request.SetBasicAuth(user, "a long password")
	response, err := k.Cluster.HTTPClient().Do(request)
	k.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	k.Must(err)
	testkit.Equal(k, path, response.StatusCode, http.StatusOK)
	return string(body)
}

func TestOnlyAnAdminOfAQuotaSeesItsKeys(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		k := newKeyed(t)
		viewer, neighbour, owner := k.as("viewer", 1), k.as("neighbour", 2), k.as("owner", 2)
		for path, hasKeys := range map[string]bool{
			"/v1/quotas": true, "/v1/quotas/api": true, "/v1/quotas/bank": true, "/v1/policy": true, "/v1/policy?format=yaml": true,
			"/v1/queues/inbox/explain": true, "/v1/queues/jobs/explain": true,
			"/console/quota?name=api": true, "/console/quota?name=bank": true, "/console/queue?name=inbox": true,
			"/console/quotas": false, "/console/connections": false, "/v1/connections": false, "/v1/plans": false, "/metrics": false,
		} {
			for _, stranger := range []string{"viewer", "neighbour"} {
				if got := k.read(stranger, path); strings.Contains(got, secret) || hasKeys && !fingerprints.MatchString(got) {
					t.Errorf("%s shows a key, or no fingerprint: %s", path, got)
				}
			}
			if got := k.read("owner", path); strings.Contains(got, secret) != hasKeys || fingerprints.MatchString(got) {
				t.Errorf("%s shows the quota's admin: %s", path, got)
			}
		}
		if got := k.ask(neighbour, "GET /v1/audit", ""); strings.Contains(got, secret) {
			t.Errorf("the audit trail shows a queue's admin: %s", got)
		}
		if got := k.ask(owner, "GET /v1/audit", ""); !strings.Contains(got, "reset_quota") {
			t.Errorf("the quota's admin does not see who reset it: %s", got)
		}
		for _, line := range []string{
			"GET /v1/plans/pro/keys", "PUT /v1/plans/pro/keys/k", "DELETE /v1/plans/pro/keys/k", "POST /v1/quotas/api/reset?key=k",
		} {
			for _, stranger := range []*client.Client{viewer, neighbour} {
				_, err := k.try(stranger, line, "")
				testkit.Equal(t, line, codeOf(err), "permission_denied")
			}
		}
		_, err := k.try(neighbour, "PATCH /v1/policy?dry_run", `{"delete_quotas": ["api"]}`)
		testkit.Equal(t, "a dry run that would list the overrides", codeOf(err), "permission_denied")
		if log := k.log.String(); strings.Contains(log, secret) || !strings.Contains(log, "set_plan") || !fingerprints.MatchString(log) {
			t.Errorf("the log has a key, or lacks the acts: %s", log)
		}
	})
}

func TestFingerprintsTellKeysApartAlikeOnEveryNodeAndAreNeverTakenForKeys(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		k := newKeyed(t)
		var info struct {
			Rule    struct{ Overrides map[string]any }
			Hottest []struct{ Key string }
		}
		seen := map[string]int{}
		for node := range 3 {
			k.Must(json.Unmarshal([]byte(k.ask(k.as("viewer", node), "GET /v1/quotas/api", "")), &info))
			for _, hot := range info.Hottest {
				seen[hot.Key]++
			}
		}
		testkit.Equal(t, "the hottest", len(seen), 2)
		testkit.Equal(t, "the overrides", len(info.Rule.Overrides), 1)
		for key := range info.Rule.Overrides {
			testkit.Equal(t, "the nodes that have the override's key among the hottest", seen[key], 3)
			if strings.Contains(k.ask(k.as("viewer", 0), "GET /v1/quotas/bank", ""), key) {
				t.Error("a key has the same fingerprint in another quota")
			}
		}

		before := k.ask(k.Client, "GET /v1/policy", "")
		for _, format := range []string{"json", "yaml"} {
			_, err := k.try(k.Client, "PUT /v1/policy", k.ask(k.as("viewer", 0), "GET /v1/policy?format="+format, ""))
			if codeOf(err) != "bad_request" || !strings.Contains(err.Error(), "fingerprint") {
				t.Errorf("a viewer's %s was applied: %v", format, err)
			}
		}
		_, err := k.Client.Do(k.Ctx, http.MethodPatch, "/v1/policy",
			[]byte(`{"unset": [{"section": "quotas", "name": "api", "override": "`+info.Hottest[0].Key+`"}]}`))
		testkit.Equal(t, "unsetting by a fingerprint", codeOf(err), "bad_request")
		testkit.Equal(t, "the policy", k.ask(k.Client, "GET /v1/policy", ""), before)
	})
}
