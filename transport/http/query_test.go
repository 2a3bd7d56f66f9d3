package http_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/sluicemq/sluice/sluicetest"
)

func TestAnUnknownOrRepeatedParameterIsRefusedAndChangesNothing(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	a.expect("POST /v1/queues/q/messages?header=a=1&&header=b=2&", "", http.StatusCreated)
	for line, says := range map[string]string{
		"GET /v1/queues?sort=name":                    `\"sort\" at position 1`,
		"GET /v1/openapi.yaml?v=2":                    "takes none",
		"GET /v1/queues/q/messages?limit=1&limt=2":    "at position 2 (did you mean limit?)",
		"GET /v1/queues/q/messages?limit=1&%6cimit=2": "limit is given again at position 2",
		"DELETE /v1/queues/q/messages?kye=a":          "unknown parameter",
		"POST /v1/queues/q/messages?key=a&key=b":      "given again",
		"POST /v1/queues/q/messages?key=a&ttl=%zz":    "cannot be read at position 2",
		"POST /v1/queues/q/messages?key=a;ttl=1s":     "cannot be read",
		"POST /v1/quotas/once/acquire?key=a&key=b":    "given again",
		"GET /v1/quotas/once/check?key=a&key=b":       "given again",
		"GET /v1/quotas/once/check?key=%zz":           "cannot be read",
		"GET /v1/quotas/once/check?Key-Header=X":      "did you mean key_header?",
	} {
		a.expect(line, "", http.StatusBadRequest, says)
	}
	a.expect("GET /v1/queues/q", "", http.StatusOK, `"ready":1,`)
	a.expect("GET /v1/quotas/once", "", http.StatusOK, `"admitted":0,`)
}

func TestProbesScrapersAndProxiesMayAddTheirOwnParameters(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	const theirs = "page=2&tag=a&tag=b&q=100%;x"
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		if got := a.do("GET "+path+"?"+theirs, nil); got.status != http.StatusOK {
			t.Errorf("%s: %d %s", path, got.status, got.body)
		}
	}
	a.check("once/check?key=ann&"+theirs, http.StatusNoContent)
	a.check("once/check?"+theirs+"&key=ann", http.StatusTooManyRequests)
}

func TestAMessageIsHeldUntilItsTime(t *testing.T) {
	a := newAPI(t)
	const publish = "POST /v1/queues/q/messages?at="
	tomorrow := time.Now().Add(24 * time.Hour).In(time.FixedZone("", 3600)).Format(time.RFC3339)
	a.expect(publish+tomorrow, "", http.StatusBadRequest, "%2B")
	a.expect(publish+"2027-01-05T09:00:00", "", http.StatusBadRequest, "no time zone")
	tomorrow = url.QueryEscape(tomorrow)
	a.expect(publish+tomorrow+"&delay=0", "", http.StatusBadRequest, "delay is given too")
	a.expect(publish+tomorrow+"&ttl=1h", "", http.StatusBadRequest, "expire before it is due")
	a.expect(publish+"9999-01-01T00:00:00Z", "", http.StatusBadRequest, "out of range")
	a.expect(publish+tomorrow+"&ttl=2d", "", http.StatusCreated)
	a.expect(publish+"2001-01-01T00:00:00Z", "", http.StatusCreated)
	a.expect("GET /v1/queues/q", "", http.StatusOK, `"ready":1,"delayed":1,`)
}
