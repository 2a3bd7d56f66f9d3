package console

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/observe/explain"
)

// tally is what a change has done or would do, and puts that in words.
type tally struct {
	Verb                                   string
	Done, Held, Expired, Direct, Forgotten int64
	// Untried counts the rest of a selection, after one that did not end well.
	Untried int64
}

func (t *tally) add(o *admin.OperationInfo) {
	t.Done, t.Held, t.Expired = t.Done+o.Done, t.Held+o.Held, t.Expired+o.Expired
	t.Direct, t.Forgotten = t.Direct+o.Direct, t.Forgotten+o.Forgotten
}

func (t *tally) counts() map[string]*int64 {
	return map[string]*int64{"n": &t.Done, "held": &t.Held, "expired": &t.Expired, "direct": &t.Direct, "forgotten": &t.Forgotten, "untried": &t.Untried}
}

// query takes it to the next page, as a word and numbers.
func (t *tally) query() string {
	query := url.Values{"done": {t.Verb}}
	for name, n := range t.counts() {
		if *n != 0 {
			query.Set(name, strconv.FormatInt(*n, 10))
		}
	}
	return query.Encode()
}

func readTally(form url.Values) tally {
	t := tally{Verb: form.Get("done")}
	for name, n := range t.counts() {
		*n, _ = strconv.ParseInt(form.Get(name), 10, 64) // 0 will do for a link that was tampered with
	}
	return t
}

func plural(n int64, noun string) string {
	return explain.Number(n) + " " + english.PluralWord(int(n), noun, "")
}

// Report is empty for a word that names no change.
func (t tally) Report() string {
	report := map[string]string{
		"purge":   "Purged " + plural(t.Done, "message") + ".",
		"redrive": "Sent " + plural(t.Done, "dead letter") + " back.",
		"move":    "Moved " + plural(t.Done, "message") + ".",
		"replay":  "Replayed " + plural(t.Done, "message") + ".",
	}[t.Verb]
	if report == "" {
		return ""
	}
	if t.Forgotten > 0 {
		report += " Deleted " + plural(t.Forgotten, "acked message") + " too."
	}
	if left := t.Left(); len(left) > 0 {
		report += " Left alone: " + strings.Join(left, "; ") + "."
	}
	return report
}

// Left lists the matches that stay where they are.
func (t tally) Left() (left []string) {
	add := func(n int64, why string) {
		if n > 0 {
			left = append(left, plural(n, "message")+" "+why)
		}
	}
	add(t.Held, "that consumers hold")
	add(t.Expired, "whose time to live has ended")
	add(t.Direct, "with no origin to go back to")
	add(t.Untried, "later in the selection")
	return left
}
