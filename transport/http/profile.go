package http

import (
	"net/http"
	"net/http/pprof"

	"github.com/sluicemq/sluice/internal/admin"
)

// ProfilePath is where NewProfiler expects to be mounted.
const ProfilePath = "/debug/pprof/"

// NewProfiler serves Go's profiles to admins. It leaves out the command line, which may hold secrets.
func NewProfiler(node *admin.Service) http.Handler {
	profiles := http.NewServeMux()
	profiles.HandleFunc(ProfilePath, pprof.Index)
	profiles.HandleFunc(ProfilePath+"profile", pprof.Profile)
	profiles.HandleFunc(ProfilePath+"trace", pprof.Trace)
	return route{method: http.MethodGet, foreignQuery: true, serve: func(c *call) error {
		if err := c.caller.RequireAdmin(c.ctx); err != nil {
			return err
		}
		profiles.ServeHTTP(c.w, c.request)
		return nil
	}}.handler(node)
}
