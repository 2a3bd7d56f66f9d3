package http_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

func (a api) policyTag() string { return a.expect("GET /v1/policy", "", 200).header.Get("ETag") }

func setBurst(burst int) *strings.Reader {
	return strings.NewReader(fmt.Sprintf(`{"set": {"quotas": {"api": {"rate": "5/s", "burst": %d}}}}`, burst))
}

func TestEveryAnswerAboutThePolicyHasItsTag(t *testing.T) {
	a := newAPI(t)
	before := a.policyTag()
	bare := strings.Trim(before, `"`)
	testkit.Equal(t, "the ETag", before, `"`+bare+`"`)
	a.expect("GET /v1/policy?with_tag", "", 200, `"tag":`+before, `"policy":{`)

	const file = "quotas: {api: {rate: 10MiB/s, per: key, plans: {free: {}}, overrides: {ann: {burst: 7}}}}"
	testkit.Equal(t, "the ETag of a dry run", a.expect("PUT /v1/policy?dry_run", file, 200, `"tag":`+before).header.Get("ETag"), before)
	changed := a.expect("PUT /v1/policy?if_match="+bare, file, 200)
	after := a.policyTag()
	if changed.header.Get("ETag") != after || !strings.Contains(changed.body, `"tag":`+after) || after == before {
		t.Errorf("the policy went from %s to %s, and the change answered %v %s", before, after, changed.header, changed.body)
	}
	a.expect("PUT /v1/policy?if_match="+bare, "{}", 412, `"code":"policy_changed"`)
	a.expect("PUT /v1/policy?dry_run&if_match="+bare, "{}", 412)
	testkit.Equal(t, "a GET for the old tag", a.do("GET /v1/policy", nil, "If-Match: "+before).status, 412)
	testkit.Equal(t, "the tag after refusals", a.policyTag(), after)
}

func TestIfMatchTakesListsAndComparesStrongly(t *testing.T) {
	a := newAPI(t)
	for i, c := range []struct {
		header string
		status int
	}{
		{`"TAG"`, 200}, {`*`, 200}, {`TAG`, 200}, {`"a,b", W/"c" ,, "TAG",`, 200},
		{`"other"`, 412}, {`W/"TAG"`, 412}, {`W/"TAG", "other"`, 412}, {`"x,TAG,y"`, 412}, {`""`, 412}, {`"*"`, 412},
		{``, 400}, {`"TAG`, 400}, {`*, "TAG"`, 400}, {`"TAG" "other"`, 400},
	} {
		before := a.policyTag()
		got := a.do("PATCH /v1/policy", setBurst(i+1), "If-Match: "+strings.ReplaceAll(c.header, "TAG", strings.Trim(before, `"`)))
		if changed := a.policyTag() != before; got.status != c.status || changed != (c.status == 200) {
			t.Errorf("If-Match: %s: got %d %s, and changed is %t; want %d", c.header, got.status, got.body, changed, c.status)
		}
	}
	testkit.Equal(t, "both forms", a.do("PATCH /v1/policy?if_match=*", setBurst(99), "If-Match: *").status, 400)
	testkit.Equal(t, "If-None-Match", a.do("PATCH /v1/policy", setBurst(99), "If-None-Match: *").status, 400)
}

func TestAFileWithItsTagIsAppliedOnlyToThatPolicy(t *testing.T) {
	a := newAPI(t, sluicetest.Policy("quotas: {api: {rate: 5/s}}"))
	file := a.do("GET /v1/policy?format=yaml&with_tag", nil).body
	a.expect("PUT /v1/policy", strings.Replace(file, "5/s", "6/s", 1), 200, `"new":"6/s"`)
	a.expect("PUT /v1/policy", file, 412)
	a.expect("PUT /v1/policy", strings.Replace(file, "# if-match", " #If-Match", 1), 412)
	a.expect("PUT /v1/policy?if_match=*", file, 200, `"new":"5/s"`)
}

func TestOfWritersWithOneTagExactlyOneSucceeds(t *testing.T) {
	const rounds, writers = 5, 8
	a := newAPI(t)
	for round := range rounds {
		tag, statuses := a.policyTag(), make([]int, writers)
		var all sync.WaitGroup
		for i := range writers {
			all.Go(func() { statuses[i] = a.do("PATCH /v1/policy", setBurst(1+round*writers+i), "If-Match: "+tag).status })
		}
		all.Wait()
		counts := map[int]int{}
		for _, status := range statuses {
			counts[status]++
		}
		if counts[http.StatusOK] != 1 || counts[http.StatusPreconditionFailed] != writers-1 {
			t.Fatalf("round %d: got %v", round, statuses)
		}
	}
}

func TestWhoeverSeesAPartGetsTheTagOfTheWhole(t *testing.T) {
	a := newAPI(t, sluicetest.Policy("quotas: {api: {rate: 5/s}, hidden: {rate: 1/s}}"))
	whole := a.policyTag()
	a.expect("PUT /v1/users/root", `{"password": "a long password", "rights": {"admin": [">"]}}`, 200)
	as := func(user string) api {
		return api{t, strings.Replace(a.url, "//", "//"+user+":a%20long%20password@", 1)}
	}
	as("root").expect("PUT /v1/users/ann", `{"password": "a long password", "rights": {"admin": ["api"]}}`, 200)

	part := as("ann").expect("GET /v1/policy", "", 200, `"api"`)
	if strings.Contains(part.body, "hidden") || part.header.Get("ETag") != whole {
		t.Errorf("got %s with %s, want a part with %s", part.body, part.header.Get("ETag"), whole)
	}
	testkit.Equal(t, "her change", as("ann").do("PATCH /v1/policy", setBurst(9), "If-Match: "+whole).status, 200)
}
