package http_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/sluicetest"
)

// next is the request for the page that an answer links to.
func (a answer) next() string {
	return "GET " + strings.TrimSuffix(strings.TrimPrefix(a.header.Get("Link"), "<"), `>; rel="next"`)
}

func TestTheAuditTrailIsPagedFromTheNewest(t *testing.T) {
	a := newAPI(t)
	a.expect("POST /v1/queues/q/messages", "", http.StatusCreated)
	a.expect("POST /v1/queues/q/pause", "", http.StatusOK)
	a.expect("DELETE /v1/queues/q/messages", "", http.StatusOK)
	first := a.expect("GET /v1/audit?since=1h&limit=1", "", http.StatusOK, `"action":"purge"`)
	a.expect(first.next(), "", http.StatusOK, `"action":"pause"`)
	a.expect("GET /v1/audit?since=2200-01-01T00:00:00Z", "", http.StatusOK, `{"records":[]}`)
	for _, bad := range []string{"since=", "since=yesterday", "since=-1h", "limit=0", "before=x"} {
		a.expect("GET /v1/audit?"+bad, "", http.StatusBadRequest, "parameter")
	}
}

func TestConnectionsArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1))
	cluster.Dial(client.Name("first"))
	cluster.Dial(client.Name("second"))
	a := api{t, cluster.URL()}
	first := a.expect("GET /v1/connections?limit=1", "", http.StatusOK, `"client":"first"`)
	a.expect(first.next(), "", http.StatusOK, `"client":"second"`)
	a.expect("GET /v1/connections?user=ann", "", http.StatusOK, `"connections":[]`)
	a.expect("GET /v1/connections?user=", "", http.StatusBadRequest, "empty")
	a.expect("DELETE /v1/connections/nonsense", "", http.StatusBadRequest)
}
