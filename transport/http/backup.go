package http

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

func backup(c *call) error { return stream(c.w, c.request, c.caller.Cluster().Backup) }

// stream may take hours, so each write has a deadline in place of one for the whole answer. It
// returns an error only if nothing was sent.
func stream(w http.ResponseWriter, r *http.Request, source func(context.Context, io.Writer) error) error {
	d := &download{w: w, control: http.NewResponseController(w)}
	if err := d.extendDeadline(); err != nil {
		return refusal.New(refusal.BadRequest, "a backup does not fit a request frame; fetch it from the HTTP port")
	}
	err := source(r.Context(), d)
	if err != nil && d.begun {
		// A client that got no header could not tell a break-off from a node that is down.
		_ = d.control.Flush()
		panic(http.ErrAbortHandler) // net/http's way to cut an answer short
	}
	return err
}

// download is an answer of known length, so that a client notices when it is cut short. Its header
// waits for the first byte, so that a failure before then can still be explained.
type download struct {
	w       http.ResponseWriter
	control *http.ResponseController
	size    int64
	begun   bool
}

func (d *download) extendDeadline() error {
	return d.control.SetWriteDeadline(time.Now().Add(writeTimeout))
}

func (d *download) SetSize(size int64) { d.size = size }

func (d *download) Write(p []byte) (int, error) {
	if err := d.extendDeadline(); err != nil {
		return 0, err
	}
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Length", strconv.FormatInt(d.size, 10))
		writeHeader(d.w, http.StatusOK, "application/octet-stream")
	}
	return d.w.Write(p)
}
