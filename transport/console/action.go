package console

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
)

// done sends the browser on to a page, so that reloading it repeats nothing. The page is told
// what happened by a word and a number, which leaves a link no way to put text of its own there.
func (v *visit) done(page, what string, n int64, err error) error {
	if err == nil {
		http.Redirect(v.w, v.request, fmt.Sprintf("%s&done=%s&n=%d", page, what, n), http.StatusSeeOther)
	}
	return err
}

func (v *visit) notice() string {
	n, _ := strconv.Atoi(v.field("n")) // 0 will do for a link that was tampered with
	return map[string]string{
		"pause":   "Deliveries are paused. Publishing goes on.",
		"resume":  "Deliveries have resumed.",
		"purge":   "Purged " + english.Plural(n, "message", "") + ".",
		"redrive": "Sent " + english.Plural(n, "dead letter", "") + " back.",
		"send":    fmt.Sprintf("Message %d is stored.", n),
		"edit":    "Changed " + english.Plural(n, "setting", "") + ".",
	}[v.field("done")]
}

func pause(v *visit) error {
	return v.done(queueURL(v.name()), "pause", 0, v.caller.Queues().Pause(v.ctx, v.name(), true))
}

func resume(v *visit) error {
	return v.done(queueURL(v.name()), "resume", 0, v.caller.Queues().Pause(v.ctx, v.name(), false))
}

func purge(v *visit) error {
	purged, err := v.caller.Messages().Change(v.ctx, v.name(), admin.Change{Verb: fsm.PurgeEach})
	return v.done(queueURL(v.name()), "purge", purged.Done, err)
}

func redrive(v *visit) error {
	moved, err := v.caller.Messages().Change(v.ctx, v.name(), admin.Change{Verb: fsm.RedriveEach, Wait: time.Minute})
	return v.done(queueURL(v.name()), "redrive", moved.Done, err)
}

func sendTest(v *visit) error {
	body := strings.ReplaceAll(v.field("body"), "\r\n", "\n") // a form turns each line break into both
	reply, err := v.caller.Publish(v.ctx, message.Message{
		To: destination.Name(v.name()), Key: v.field("key"), Body: []byte(body), Priority: message.DefaultPriority,
	})
	return v.done(queueURL(v.name()), "send", int64(reply.ID), err)
}
