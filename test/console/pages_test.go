package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestEmptyPagesSayWhatToTypeNext(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		s.expect("GET /", nil, http.StatusOK, "sluice publish emails hello", "n1 this node ready leader")
		s.expect("GET /console/queues", nil, http.StatusOK, "sluice publish emails hello")
		s.expect("GET /console/quotas", nil, http.StatusOK, "sluice quota set")
		s.expect("GET /console/queue?name=jobs", nil, http.StatusNotFound, "not_found")
		s.expect("GET /console/nothing", nil, http.StatusNotFound, "no page")
	})
}

func TestPagesAllowOnlyTheirOwnScriptAndStyle(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		for _, path := range []string{"/", "/console/nothing", "/console/assets/icon.svg"} {
			policy := s.do("GET "+path, nil).header.Get("Content-Security-Policy")
			if !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s: policy %q", path, policy)
			}
		}
	})
}

func TestUsersTextStaysText(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		paths := s.fillWithHostileText()
		for _, path := range paths {
			got := s.expect("GET "+path, nil, http.StatusOK)
			for _, live := range []string{"<script>", "<img/", "<img src=x", "\x1b"} {
				if strings.Contains(strings.ReplaceAll(got.html, "\x1b\" placeholder", ""), live) { // the search field gives back what was typed
					t.Errorf("%s has %q", path, live)
				}
			}
		}
		s.expect("GET "+paths[3], nil, http.StatusOK, hostileName, `<script>alert(1)</script>`, `\u202e\x1b`)
		binary := s.publishOne("jobs", "\xff\x00<b>")
		s.expect(fmt.Sprint("GET /console/message?id=", binary), nil, http.StatusOK, "ff 00 3c 62 3e")
	})
}

func TestTenThousandQueuesAreSearchedSortedAndPaged(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		testkit.Long(t, "ten thousand queues")
		s := newSite(t)
		for first := 0; first < 10_000; first += 2000 {
			tx := s.client.Begin()
			for i := range 2000 {
				tx.Publish(fmt.Sprintf("shop.%04d", first+i), nil)
			}
			testkit.Must(s, tx.Commit(t.Context()))
		}
		s.publish("shop.7777", 1, "")
		if got := s.expect("GET /console/queues", nil, http.StatusOK, "1–50 of 10,000", "shop.0049"); strings.Contains(got.html, "shop.0050") {
			t.Error("the first page has a 51st queue")
		}
		s.expect("GET /console/queues?page=99999", nil, http.StatusOK, "9,951–10,000 of 10,000", "shop.9999")
		s.expect("GET /console/queues?search=P.12&page=2", nil, http.StatusOK, "51–100 of 100", "shop.1250")
		s.expect("GET /console/queues?sort=ready&page=x", nil, http.StatusOK, "Size shop.7777")
		s.expect("GET /", nil, http.StatusOK, "Needs attention shop.7777 Nobody is consuming")
	})
}

func TestOnlyAPostFromTheConsoleItselfChangesAnything(t *testing.T) {
	t.Parallel()
	s := newSiteOnSockets(t)
	s.publish("jobs", 2, "work")
	for _, action := range []string{"pause", "resume", "purge", "redrive", "send"} {
		s.expect("GET /console/queue/"+action+"?name=jobs", nil, http.StatusNotFound)
		if got := s.do("POST /console/queue/"+action+"?name=jobs", nil, "Sec-Fetch-Site: cross-site"); got.status != http.StatusForbidden {
			t.Errorf("%s from another site: status %d", action, got.status)
		}
	}
	s.expect("POST /console/queue/send?name=jobs", url.Values{"body": {strings.Repeat("x", 300<<10)}}, http.StatusBadRequest, "256 KiB")
	s.expect("POST /console/queue/send?name=jobs", url.Values{"body": {"one\r\ntwo"}, "key": {"ann"}}, http.StatusOK, "is stored", "Ready 3")
	s.expect("GET /console/queue/messages?name=jobs", nil, http.StatusOK, "3 on this page", "ann one two")
	s.expect("GET "+s.do("GET /console/queue/messages?name=jobs&key=ann", nil).targets(`href="(/console/message\?[^"]*)"`)[0], nil, http.StatusOK, "Content 7 B")
	s.expect("POST /console/queue/pause?name=jobs", nil, http.StatusOK, "The queue is paused", "Resume")
	s.expect("POST /console/queue/resume?name=jobs", nil, http.StatusOK, "have resumed", "Pause Redrive")
	s.expect("POST /console/queue/purge?name=jobs", nil, http.StatusOK, "Purged 3 messages", "No findings")
}

func TestDeadLettersShowTheirReasonAndGoBack(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		s.publish("jobs", 1, "work")
		ctx, stop := context.WithCancel(t.Context())
		testkit.Must(s, s.client.Consume(ctx, "jobs", func(context.Context, *client.Message) error {
			stop()
			return client.Hopeless(errors.New("no such user"))
		}))
		s.expect("GET /console/queue/messages?name=jobs.dead", nil, http.StatusOK, "from jobs", "no such user")
		s.expect("POST /console/queue/redrive?name=jobs.dead", nil, http.StatusOK, "Sent 1 dead letter back")
		s.expect("GET /console/queue?name=jobs", nil, http.StatusOK, "Ready 1 ")
	})
}

func TestEditingARuleChangesOnlyWhatWasAltered(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`quotas: {api: {rate: 5/s, burst: 9, per: key, overrides: {ann: {burst: 2}}}}`))
		// The form was opened before someone else made it per key.
		form := url.Values{"was.rate": {"5/s"}, "rate": {"lots"}, "was.burst": {"9"}, "burst": {""}, "was.per": {""}, "per": {""}}
		if got := s.expect("POST /console/quota?name=api", form, http.StatusBadRequest, "not changed: rate:"); !strings.Contains(got.html, `value="lots"`) {
			t.Error("the form lost what was typed")
		}
		form.Set("rate", "70/m")
		s.expect("POST /console/quota?name=api", form, http.StatusOK, "Changed 2 settings", "70/m, burst 70 token-bucket, per key", "Overrides (1)")
	})
}

func TestQuotasShowRefusalsFromEveryNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Nodes(3), sluicetest.Policy(`quotas: {api: {rate: 1/h, per: key}, smtp: {algorithm: breaker}}`))
		s.await("/console/quota?name=api", "Refused 0/s")
		for _, node := range s.cluster.Nodes() {
			if _, err := node.Dial().TryAcquire(t.Context(), "api", 1, client.QuotaKey("ann")); !errors.Is(err, client.ErrQuotaExceeded) {
				testkit.Must(s, err)
			}
		}
		s.expect("GET /console/quota?name=api", nil, http.StatusOK, "Admitted 1 Refused 2", "ann 1/h, burst 1 0 left 1 2")
		s.await("/console/quota?name=api", "Admitted: 0.5/s Refused: 1/s")
		s.expect("GET /console/quotas", nil, http.StatusOK, "breaker closed")
	})
}

func TestTheConsoleAnswersWithoutALeader(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Nodes(3))
		s.publish("jobs", 1, "work")
		s.await("/console/queue?name=jobs", "Ready 1 ")
		s.cluster.Nodes()[1].Kill()
		s.cluster.Nodes()[2].Kill()
		s.await("/", "No leader")
		s.expect("GET /console/queue?name=jobs", nil, http.StatusOK, "The cluster has no quorum")
		s.expect("GET /metrics", nil, http.StatusOK, "sluice_node_has_leader 0")
	})
}

func TestTheOverviewWarnsOfOneKindOfMetadataThatIsNearlyFull(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`{usage: {metadata: 64KiB}, quotas: {api: {rate: 1/h, per: key}}}`))
		s.expect("GET /", nil, http.StatusOK, "Metadata cluster", "of 64 KiB", "dedup ids 0 B")
		for i := range 100 {
			_, _ = s.client.TryAcquire(t.Context(), "api", 1, client.QuotaKey(fmt.Sprintf("%01000d", i))) // the last are refused
		}
		s.expect("GET /", nil, http.StatusOK, "Metadata is nearly full", "New keys are refused")
	})
}
