package console

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
)

// done sends the browser on to a page, so that reloading it repeats nothing. The page is told
// what happened by a word and a number, which leaves a link no way to put text of its own there.
func (v *visit) done(page, what string, n int64, err error) error {
	if err != nil {
		return err
	}
	return v.redirect(fmt.Sprintf("%s&done=%s&n=%d", page, what, n))
}

func (v *visit) redirect(page string) error {
	http.Redirect(v.w, v.request, page, http.StatusSeeOther)
	return nil
}

// notice says what the form before did, and whether that left something undone.
func (v *visit) notice() (text string, partial bool) {
	t := readTally(v.request.Form)
	if report := t.Report(); report != "" {
		return report, len(t.Left()) > 0
	}
	return map[string]string{
		"pause":      "Deliveries are paused. Publishing goes on.",
		"resume":     "Deliveries have resumed.",
		"pause-key":  "Deliveries of this key are paused. Other keys and publishing go on.",
		"resume-key": "Deliveries of this key have resumed.",
		"send":       fmt.Sprintf("Message %d is stored.", t.Done),
		"edit":       "Changed " + plural(t.Done, "setting") + ".",
		"reset":      "The quota is reset.",
		"reset-key":  "The key is reset.",
		"set-plan":   "The key is on the plan.",
		"unset-plan": "The key is off its plan.",
		"close":      "The connection is closed. It held " + plural(t.Done, "message") + ".",
	}[t.Verb], false
}

func pause(v *visit) error {
	return v.done(queueURL(v.name()), "pause", 0, v.caller.Queues().Pause(v.ctx, v.name(), true))
}

func resume(v *visit) error {
	return v.done(queueURL(v.name()), "resume", 0, v.caller.Queues().Pause(v.ctx, v.name(), false))
}

func sendTest(v *visit) error {
	body := strings.ReplaceAll(v.field("body"), "\r\n", "\n") // a form turns each line break into both
	reply, err := v.caller.Publish(v.ctx, message.Message{
		To: destination.Name(v.name()), Key: v.field("key"), Body: []byte(body), Priority: message.DefaultPriority,
	})
	return v.done(queueURL(v.name()), "send", int64(reply.ID), err)
}
