package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

const tiers = `
quotas:
  shop.calls:
    {rate: 10/month, time_zone: Europe/Berlin, overdraft: true, reserve_ttl: 5m, per: key,
     plans: {pro: {rate: 1000/month}, banned: {rate: 0/month}, staff: {rate: unlimited}}, overrides: {sk_big: {rate: 50/month}}}
  shop.db: {algorithm: concurrency, adaptive: true, limit: 200}
  shop.mail: {rate: 2/h, warm_up: 30s}
queues: {shop.mail: {delivery_quota: [shop.mail]}}`

const calls = "?name=shop.calls"

var addresses = regexp.MustCompile(`(href|action)="[^"]*"|<title>[^<]*`)

func keyForm(key string, more ...string) url.Values {
	return url.Values{"key": {key}, "plan": more}
}

// withTiers has a key on each plan, and each has asked for 3.
func (s *site) withTiers() *site {
	s.cluster.Apply(tiers)
	for key, plan := range map[string]string{"sk_pro": "pro", "sk_banned": "banned", "sk_staff": "staff", "sk_big": "", "sk_plain": ""} {
		if plan != "" {
			s.expect("POST /console/quota/set-plan"+calls, keyForm(key, plan), http.StatusOK, "The key is on the plan.")
		}
		if _, err := s.client.TryAcquire(s.Context(), "shop.calls", 3, client.QuotaKey(key)); plan != "banned" {
			testkit.Must(s, err)
		}
	}
	return s
}

func TestAQuotasPagePutsItsRulesIntoWords(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t).withTiers()
		s.expect("GET /console/quota"+calls, nil, http.StatusOK,
			"on the 1st of each month, at midnight in Europe/Berlin", "charges it in full", "settled for 5m",
			"sk_pro 1000/month pro 997 left", "sk_staff unlimited staff unlimited 1 0", "sk_banned nothing allowed banned 0 left 0 1", "sk_big 50/month 47 left",
			"banned nothing allowed 1 pro 1000/month 1 staff unlimited 1")
		s.expect("GET /console/quota?name=shop.db", nil, http.StatusOK, "adaptive, up to 200 at once", "of a present limit of")
		s.publish("shop.mail", 9, "work")
		clustertest.New(t, s.cluster).On("shop.mail").Consume(clustertest.Ack)
		s.await("/console/quota?name=shop.mail", "takes 30s to reach it")
		s.await("/console/quota?name=shop.mail", "Blocked publishes shop.mail ")
	})
}

func TestAKeyIsLookedUpResetAndMovedBetweenPlans(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Nodes(3)).withTiers()
		balance := func(key string, fragments ...string) {
			t.Helper()
			s.expect("POST /console/quota/key"+calls, keyForm(key), http.StatusOK, fragments...)
		}
		for range 2 { // looking spends nothing
			balance("sk_plain", "Limit 10 10/month Remaining 7 Used 3 Resets in ", "Plan none Override none")
		}
		balance("sk_big", "Limit 50", "Override yes")
		balance("sk_staff", "Limit unlimited Plan staff")
		balance("sk_banned", "Remaining 0 nothing allowed")
		balance("never seen", "Remaining 10 Used 0")

		s.expect("POST /console/quota/set-plan"+calls, keyForm("sk_plain", "pro"), http.StatusOK, "pro 1000/month 2")
		balance("sk_plain", "Remaining 997", "Plan pro")
		s.expect("POST /console/quota/reset"+calls, keyForm("sk_plain"), http.StatusOK, "The key is reset.")
		balance("sk_plain", "Remaining 1,000 Used 0")
		balance("sk_pro", "Used 3")
		s.expect("POST /console/quota/unset-plan"+calls, keyForm("sk_plain", "staff"), http.StatusNotFound, `on plan "pro"`)
		s.expect("POST /console/quota/unset-plan"+calls, keyForm("sk_plain", "pro"), http.StatusOK, "The key is off its plan.")
		balance("sk_plain", "Limit 10 ", "Plan none")
		s.expect("POST /console/quota/reset?name=shop.mail", nil, http.StatusOK, "The quota is reset.")
		s.expect("GET /console/audit", nil, http.StatusOK, "reset_quota quota shop.calls", "unset_plan plan", "set_plan plan pro", "key sk_plain")

		s.expect("POST /console/quota/reset"+calls, nil, http.StatusBadRequest, "give the key")
		s.expect("POST /console/quota/set-plan"+calls, keyForm("sk_pro"), http.StatusBadRequest, "no plan is chosen")
		s.expect("POST /console/quota/key"+calls, keyForm("hidden:0123456789abcdef"), http.StatusBadRequest, "fingerprint")
		s.expect("POST /console/quota/key?name=shop.mail", keyForm("k"), http.StatusBadRequest, "one counter for everyone")
	})
}

func TestAKeyStaysOutOfAddressesAndOnlyAnAdminActsOnIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t).withTiers()
		for _, got := range []page{s.do("POST /console/quota/key"+calls, keyForm("sk_pro")), s.do("GET /console/quota"+calls, nil)} {
			for _, address := range addresses.FindAllString(got.html, -1) {
				if strings.Contains(address, "sk_") {
					t.Errorf("a key is in %s", address)
				}
			}
		}
		s.expect("POST /console/quota/key"+calls+"&key=sk_pro", nil, http.StatusBadRequest, "may be a secret")
		actions := []string{"POST /console/quota/reset" + calls, "POST /console/quota/set-plan" + calls, "POST /console/quota/unset-plan" + calls}
		for _, line := range actions {
			testkit.Equal(t, line+" from another site", s.do(line, keyForm("sk_pro", "pro"), "Sec-Fetch-Site: cross-site").status, http.StatusForbidden)
		}

		s.addUsers().login = url.UserPassword("ann", password)
		if got := s.expect("POST /console/quota/key"+calls, keyForm("sk_pro"), http.StatusOK, "Used 3"); strings.Contains(got.html, "popover") {
			t.Error("a viewer is offered an action")
		}
		for _, line := range actions {
			s.expect(line, keyForm("sk_pro", "pro"), http.StatusForbidden, "permission_denied")
		}
	})
}
