package console

import (
	"encoding/hex"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/limits"
)

// shownBinary is how much of a body that is not text is dumped.
const shownBinary = 1 << 10

// formats return no HTML, which leaves escaping to the templates.
var formats = template.FuncMap{
	"number":       explain.Number[int64],
	"count":        explain.Number[int],
	"rate":         explain.Rate,
	"size":         func(bytes int64) string { return limits.Size(bytes).Approx() },
	"length":       func(bytes int) string { return limits.Size(bytes).Approx() },
	"percent":      percent,
	"ago":          func(t time.Time) explain.Seconds { return explain.Seconds(time.Since(t).Seconds()) },
	"moment":       func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"dump":         func(body []byte) string { return hex.Dump(body[:min(len(body), shownBinary)]) },
	"preview":      func(text string) string { return visible(fmt.Sprintf("%.200s", text)) },
	"visible":      visible,
	"join":         strings.Join,
	"shell":        shellescape.Quote,
	"consume":      explain.ConsumeCommand,
	"rule":         ruleText,
	"terms":        ruleTerms,
	"resettable":   resettable,
	"headline":     func(cause explain.Cause) string { return headlines[cause] },
	"seconds":      func(whole int64) explain.Seconds { return explain.Seconds(whole) },
	"unsound":      unsound,
	"tone":         tone,
	"meaning":      func(condition cluster.Condition) string { return meanings[condition] },
	"queueURL":     queueURL,
	"quotaURL":     quotaURL,
	"messagesURL":  messagesURL,
	"messageURL":   messageURL,
	"groupURL":     groupURL,
	"keyURL":       keyURL,
	"operationURL": operationURL,
	"keyIn":        func(queue string, key any) queueKey { return queueKey{queue, fmt.Sprint(key)} },
	"plural":       plural,
	"value":        valueText,
	"relative":     relative,
}

var headlines = map[explain.Cause]string{
	explain.KeysPaused:        "Keys are paused",
	explain.BacklogGrowing:    "The backlog is growing",
	explain.BacklogStanding:   "The backlog is not clearing",
	explain.NoQuorum:          "The cluster has no quorum",
	explain.ProducersBlocked:  "Producers are blocked",
	explain.Paused:            "The queue is paused",
	explain.NoConsumers:       "Nobody is consuming",
	explain.BreakerOpen:       "A breaker is open",
	explain.FailingHandlers:   "Handlers are failing",
	explain.MetadataFull:      "There is no room to count new keys",
	explain.UnackedLimit:      "A consumer holds all that it may",
	explain.StuckConsumer:     "A consumer is stuck",
	explain.DeliveryQuota:     "A quota sets the pace",
	explain.PrefetchHoarding:  "A consumer is hoarding messages",
	explain.SerializedHandler: "Handlers run one at a time",
	explain.InDoubt:           "An XA transaction is in doubt",
	explain.HotKey:            "One key is hot",
	explain.TooFewConsumers:   "Too few consumers",
}

// queueKey is what a link to a key's page needs.
type queueKey struct{ Queue, Key string }

// valueText spells a JMS property, or an entry of a map.
func valueText(value any) string {
	if value == nil {
		return "null"
	}
	return visible(fmt.Sprint(value))
}

func relative(t time.Time) string {
	ahead := explain.Seconds(time.Until(t).Seconds())
	if ahead > 0 {
		return "in " + ahead.String()
	}
	return (-ahead).String() + " ago"
}

func percent(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return min(100*float64(part)/float64(whole), 100)
}

// visible spells out what in users' text would hide, or reorder what is around it.
func visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}
