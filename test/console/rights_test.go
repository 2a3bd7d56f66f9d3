package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

const password = "correct horse battery"

// lock adds an admin, root, and ann, who may only view shop.>.
func (s *site) lock() *site {
	s.cluster.Apply(`quotas: {shop.api: {rate: 5/s}, payroll.api: {rate: 5/s}}`)
	s.publish("shop.orders", 1, "work")
	s.publish("payroll.runs", 1, "work")
	return s.addUsers()
}

func (s *site) addUsers() *site {
	addUser := func(by *client.Client, name, rights string) {
		_, err := by.Do(s.Context(), http.MethodPut, "/v1/users/"+name, []byte(`{"password": "`+password+`", "rights": `+rights+`}`))
		testkit.Must(s, err)
	}
	addUser(s.client, "root", `{"admin": [">"]}`)
	addUser(s.cluster.Dial(client.Credentials("root", password)), "ann", `{"view": ["shop.>"]}`)
	return s
}

var openToViewers = []string{"/", "/console/queues", "/console/queue?name=shop.orders", "/console/quotas", "/console/quota?name=shop.api", "/metrics"}

func TestAStrangerIsAskedToLogIn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t).lock()
		for _, s.login = range []*url.Userinfo{nil, url.UserPassword("ann", "a guess")} {
			for _, path := range append(openToViewers, "/v1/queues/shop.orders/explain") {
				got := s.expect("GET "+path, nil, http.StatusUnauthorized, "unauthenticated")
				if !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic ") {
					t.Errorf("%s does not prompt for a login", path)
				}
			}
			s.expect("POST /console/queue/purge?name=shop.orders", nil, http.StatusUnauthorized)
		}
	})
}

func TestAUserSeesAndDoesOnlyWhatTheRightsAllow(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t).lock()
		s.login = url.UserPassword("ann", password)
		for _, path := range openToViewers {
			if got := s.expect("GET "+path, nil, http.StatusOK, "shop."); strings.Contains(got.html, "payroll") {
				t.Errorf("%s shows what ann may not view", path)
			}
		}
		for _, line := range []string{
			"GET /console/queue?name=payroll.runs", "GET /console/queue?name=payroll.none", "GET /v1/queues/payroll.runs/explain",
			"GET /console/quota?name=payroll.api", "GET /console/queue/messages?name=shop.orders",
			"POST /console/queue/pause?name=shop.orders", "POST /console/queue/resume?name=shop.orders", "POST /console/queue/purge?name=shop.orders",
			"POST /console/queue/redrive?name=shop.orders", "POST /console/queue/send?name=shop.orders", "POST /console/quota?name=shop.api&rate=9/s",
		} {
			s.expect(line, nil, http.StatusForbidden, "permission_denied", "an admin can grant")
		}
		s.login = url.UserPassword("root", password)
		s.expect("POST /console/queue/purge?name=shop.orders", nil, http.StatusOK, "Purged 1 message.")
	})
}
