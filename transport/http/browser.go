package http

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/refusal"
)

// anyHost among the names given to GuardHost lets every name pass.
const anyHost = "*"

// GuardHost refuses a request for a host name that a stranger could own. A web page whose name
// is made to resolve to this node would otherwise be, to the browser, of the node's own origin.
// The health checks pass under any name, as load balancers make up their own.
func GuardHost(next http.Handler, names []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" && !trusted(host, names) {
			refuse(w, refusal.New(refusal.PermissionDenied, "this node does not answer to the name %.260q; use its address, or start it with --allow-host", host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// trusted passes a name of one word, such as localhost or a container's: nobody can register one.
func trusted(host string, names []string) bool {
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == anyHost || strings.EqualFold(name, strings.TrimSuffix(host, "."))
	})
}

// fromForeignPage covers what CrossOriginProtection leaves out: a GET here may spend a quota or
// start a backup. A proxy that asks about a browser's request passes on the browser's headers,
// and adds X-Forwarded-For, which no page can.
func fromForeignPage(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	unmarked := site == "" && strings.HasPrefix(r.UserAgent(), "Mozilla/") && r.Method == http.MethodGet &&
		slices.Contains(costlyReads, path.Base(r.Pattern))
	return (site == "cross-site" || site == "same-site" || unmarked) && r.Header.Get("X-Forwarded-For") == ""
}

// costlyReads ends the routes that do more than look. A browser says where a request comes from
// only over TLS or to loopback, so without that mark it may not use them at all.
var costlyReads = []string{"check", "backup", "hash", "recount"}

var errForeignPage = refusal.New(refusal.PermissionDenied, "a page from another origin may not use this API; send the request from a server")
