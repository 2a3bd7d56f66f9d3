package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const checkPolicy = `
quotas:
  once: {rate: 1/h, per: key}
  thrice: {rate: 3/h, per: key, overrides: {barred: {rate: 0/h}, staff: {rate: unlimited}}}
  pool: {algorithm: concurrency, limit: 1}
`

func (a api) check(path string, status int, headers ...string) answer {
	a.t.Helper()
	got := a.do("GET /v1/quotas/"+path, nil, headers...)
	if got.status != status {
		a.t.Fatalf("%s with %.40q: got %d %s, want %d", path, headers, got.status, got.body, status)
	}
	return got
}

func TestACheckAnswersAsAProxyNeeds(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	granted := a.check("once/check?key=ann", http.StatusNoContent).header
	if granted.Get("RateLimit") != `"once";r=0;t=3600` || granted.Get("RateLimit-Policy") != `"once";q=1` || granted.Get("Cache-Control") != "no-store" {
		t.Errorf("a grant has %v", granted)
	}
	for _, refused := range []answer{
		a.check("once/check?key=ann", http.StatusTooManyRequests),
		a.check("once/check?key=ann&refuse_with=403", http.StatusForbidden),
		a.expect("POST /v1/quotas/once/acquire?key=ann", "", http.StatusTooManyRequests),
	} {
		retry := refused.header.Get("Retry-After")
		if retry == "" || refused.header.Get("RateLimit") != `"once";r=0;t=`+retry || !strings.Contains(refused.body, `"quota_exceeded"`) {
			t.Errorf("a refusal has %v and %s", refused.header, refused.body)
		}
	}
}

func TestAMistakeInACheckIsNotTakenForARefusal(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	a.check("onse/check?refuse_with=403", http.StatusNotFound)
	a.check("once/check?refuse_with=403&n=2", http.StatusBadRequest)
	a.check("once/check?refuse_with=200", http.StatusBadRequest)
	a.check("once/check?keyheader=X-Key", http.StatusBadRequest)
	a.check("once/check?key=a&key_header=X-Key", http.StatusBadRequest)
}

func TestAClientCannotChooseItsKeyInACheck(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	a.check("once/check", http.StatusNoContent, "X-Forwarded-For: 192.0.2.1")
	a.check("once/check", http.StatusTooManyRequests, "X-Forwarded-For: 192.0.2.2")

	const forwarded = "once/check?key_header=x-forwarded-for"
	a.check(forwarded, http.StatusNoContent, "X-Forwarded-For: 192.0.2.1")
	a.check(forwarded, http.StatusTooManyRequests, "X-Forwarded-For: 192.0.2.9, 192.0.2.1")

	long := "X-Key: " + strings.Repeat("k", 8000)
	a.check("once/check?key_header=X-Key", http.StatusNoContent, long)
	a.check("once/check?key_header=X-Key", http.StatusTooManyRequests, long)
}

func TestACheckKeepsNoPermit(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	a.check("pool/check", http.StatusNoContent)
	a.expect("POST /v1/quotas/pool/acquire", "", http.StatusOK)
	if a.check("pool/check", http.StatusTooManyRequests).header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
}

// admitted sends 20 checks, with the numbers from 10 in their header.
func (a api) admitted(path, header string) (count int) {
	for i := range 20 {
		if a.do("GET /v1/quotas/"+path, nil, fmt.Sprintf(header, 10+i)).status == http.StatusNoContent {
			count++
		}
	}
	return count
}

func TestOneClientIsOneKeyInACheck(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	const path = "thrice/check?key_header="
	testkit.Equal(t, "admitted from 20 ports", a.admitted(path+"X-Forwarded-For", "X-Forwarded-For: 192.0.2.7:500%d"), 3)
	testkit.Equal(t, "admitted from one /64", a.admitted(path+"X-Forwarded-For", "X-Forwarded-For: 2001:db8::%d"), 3)
	testkit.Equal(t, "admitted with junk", a.admitted(path+"X-Forwarded-For", "X-Forwarded-For: junk%d"), 3)
	for _, header := range []string{`Forwarded: for="192.0.2.7:%d"`, "X-Real-IP: [::ffff:192.0.2.7]:%d", "CF-Connecting-IP: 2001:db8::%d"} {
		name, _, _ := strings.Cut(header, ":")
		testkit.Equal(t, "the same client admitted by "+name, a.admitted(path+name, header), 0)
	}
	testkit.Equal(t, "admitted without the header", a.admitted(path+"X-Key", "X-Other: %d"), 3)
}

func TestACheckSkipsTrustedProxies(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	const path, visitors = "thrice/check?key_header=X-Forwarded-For", "X-Forwarded-For: 192.0.2.%d, 203.0.113.5, 198.51.100.1"
	testkit.Equal(t, "admitted as the last proxy", a.admitted(path, visitors), 3)
	for _, trusted := range []string{"&trusted=203.0.113.0/24,198.51.100.1", "&trusted=203.0.113.0/24&trusted=198.51.100.1"} {
		testkit.Equal(t, "admitted with "+trusted, a.admitted(path+trusted, visitors), 20)
	}
	forged := "X-Forwarded-For: 192.0.2.%d, 192.0.2.200, 203.0.113.5"
	testkit.Equal(t, "admitted under forged addresses", a.admitted(path+"&trusted=203.0.113.0/24", forged), 3)
}

func TestACheckHasAKeyAndACostForEachQuota(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	const path, address = "thrice,once/check?key_header=X-Real-IP&key_header.once=X-User", "X-Real-IP: 192.0.2.7"
	a.check(path, http.StatusNoContent, address, "X-User: ann")
	for range 5 {
		a.check(path, http.StatusTooManyRequests, address, "X-User: ann")
	}
	a.check("thrice,once/check?key_header=X-Real-IP&key.once=bob&n.thrice=2", http.StatusNoContent, address)
	a.check(path, http.StatusTooManyRequests, address, "X-User: cy")
	a.check("once/check?key=cy&n.once=0", http.StatusNoContent)
	a.check("once/check?key=cy", http.StatusNoContent)
	a.check("once/check?key=cy&n.once=0", http.StatusTooManyRequests)
}

func TestACheckRefusesAParameterThatCannotWork(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	for query, remedy := range map[string]string{
		"key=A&key=B":                             "key.NAME",
		"key_header=A&key_header=B":               "key_header.NAME",
		"key.once=A&key_header.once=B":            "key.once is given too",
		"key_header.onse=A":                       "not among the quotas",
		"key_header=":                             "not the name of a header",
		"key_header=X-Real-IP,X-User":             "not the name of a header",
		"trusted=10.0.0.0/8":                      "set key_header",
		"trusted=10.0.0.0/8&key_header=X-Real-IP": "set key_header",
		"trusted=10.0.0/8&key_header=Forwarded":   "neither a prefix nor an address",
	} {
		a.expect("GET /v1/quotas/once,thrice/check?"+query, "", http.StatusBadRequest, remedy)
	}
}

func TestACheckOfAKeyThatIsAllowedNothingOrEverything(t *testing.T) {
	a := newAPI(t, sluicetest.Policy(checkPolicy))
	if h := a.check("thrice/check?key=barred&refuse_with=403", http.StatusForbidden).header; h.Get("Retry-After") != "" || h.Get("Sluice-Refusal") != "quota_exceeded" {
		t.Errorf("the refusal has %v", h)
	}
	if h := a.check("thrice/check?key=staff&n=100", http.StatusNoContent).header; h.Get("RateLimit")+h.Get("RateLimit-Policy") != "" {
		t.Errorf("the grant has %v", h)
	}
}
