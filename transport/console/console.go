package console

import (
	"context"
	"embed"
	"html/template"
	"net/http"
	"net/url"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
)

// Path is where the console lives, apart from its overview at the root.
const Path = "/console/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	//go:embed pages assets
	files embed.FS
	pages = template.Must(template.New("").Funcs(formats).ParseFS(files, "pages/*.html"))
)

// New serves the console from a node: the root, and all under Path.
func New(node *admin.Service) http.Handler { return NewWithStatus(node, admin.Cluster.Status) }

// StatusSource describes the nodes to a caller.
type StatusSource func(admin.Cluster, context.Context) (cluster.Status, error)

// NewWithStatus is New for tests, which cannot hold a real node in a passing condition.
func NewWithStatus(node *admin.Service, status StatusSource) http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                       func(v *visit) error { return overview(v, status) },
		"GET /console/queues":            listQueues,
		"GET /console/queue":             showQueue,
		"GET /console/queue/messages":    browseMessages,
		"POST /console/queue/pause":      pause,
		"POST /console/queue/resume":     resume,
		"GET /console/queue/confirm":     confirm,
		"POST /console/queue/purge":      carryOut(fsm.PurgeEach),
		"POST /console/queue/redrive":    carryOut(fsm.RedriveEach),
		"POST /console/queue/move":       carryOut(fsm.MoveEach),
		"POST /console/queue/replay":     carryOut(fsm.ReplayEach),
		"POST /console/queue/send":       sendTest,
		"GET /console/operation":         showOperation,
		"POST /console/operation/cancel": cancelOperation,
		"GET /console/search":            find,
		"GET /console/message":           showMessage,
		"GET /console/key":               showKey,
		"POST /console/key/pause":        pauseKey,
		"POST /console/key/resume":       resumeKey,
		"GET /console/schedules":         listSchedules,
		"GET /console/connections":       listConnections,
		"POST /console/connection/close": closeConnection,
		"GET /console/audit":             listAudit,
		"GET /console/quotas":            listQuotas,
		"GET /console/quota":             showQuota,
		"POST /console/quota":            editQuota,
		"POST /console/quota/key":        showBalance,
		"POST /console/quota/reset":      resetQuota,
		"POST /console/quota/set-plan":   setPlan,
		"POST /console/quota/unset-plan": unsetPlan,
		"GET /console/quota/key":         func(v *visit) error { return v.redirect(quotaURL(v.name())) }, // a bookmark has no key
		"GET /console/":                  notFound,
	} {
		mux.Handle(pattern, handler(node, serve))
	}
	mux.Handle("GET /console/{$}", http.RedirectHandler("/", http.StatusFound))
	mux.Handle("GET /console/assets/{file}", http.StripPrefix(Path, http.FileServerFS(files)))

	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

func queueURL(name string) string { return Path + "queue?name=" + url.QueryEscape(name) }

func quotaURL(name string) string { return Path + "quota?name=" + url.QueryEscape(name) }
