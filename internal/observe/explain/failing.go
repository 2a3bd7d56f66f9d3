package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// The check in this file finds failing handlers, and whether a few messages or keys are to blame.

const (
	// Handlers are failing from this many failures, if they are this share of the attempts.
	minFailures  = 3
	failingShare = 0.2
	// Keys are to blame if they have this share of the messages that are failing.
	blamedShare = 0.8
	// fewPoisons is the most messages that are blamed one by one.
	fewPoisons = 3
)

func failingHandlers(e *Evidence) *Finding {
	measured, widespread := e.measureFailures()
	failing := e.failingMessages()
	switch narrow := cmp.Or(poisonMessage(e, failing), failingKey(e, failing)); {
	case narrow != nil && (widespread || e.Ready+e.Delayed > 0):
		if widespread {
			narrow.Evidence += " " + measured
		}
		narrow.Evidence += e.lastFailure()
		return narrow
	case !widespread, len(failing) == 0 && e.PausedKeys.Count > 0: // the keys that failed have been paused since
		return nil
	}
	return &Finding{
		Cause:    FailingHandlers,
		Evidence: measured + e.lastFailure(),
		Advice:   "Mend the handler, or what it calls. A pause keeps the messages from using up their attempts meanwhile.",
		Remedy:   Command("queue pause", e.Queue),
	}
}

func (e *Evidence) measureFailures() (measured string, widespread bool) {
	failed, attempts := e.Recent.Failed, e.Recent.Failed+e.Recent.Acked
	var streak int64
	for _, c := range e.Consumers {
		streak += c.Failures
	}
	switch {
	case failed >= minFailures && float64(failed) >= failingShare*float64(attempts):
		measured = fmt.Sprintf("%s of %s failed in the last %s (%.0f%%)",
			Number(failed), count(attempts, "attempt"), e.Recent.Period, 100*float64(failed)/float64(attempts))
	case streak >= minFailures && e.Recent.Acked == 0 && e.Delayed > 0: // the backoff outlasts the window
		measured = fmt.Sprintf("The last %s failed", count(streak, "attempt"))
	default:
		return "", false
	}
	if e.Delayed > 0 {
		measured += fmt.Sprintf(", with %s delayed", count(e.Delayed, "message"))
	}
	return measured + ".", true
}

// failingMessages has each message's latest failure, whichever node saw it. The most tried comes first.
func (e *Evidence) failingMessages() []Failure {
	latest := map[uint64]Failure{}
	for _, f := range e.Failures {
		if f.Failures > latest[f.ID].Failures {
			latest[f.ID] = f
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b Failure) int {
		return cmp.Or(cmp.Compare(b.Failures, a.Failures), cmp.Compare(a.ID, b.ID))
	})
}

func poisonMessage(e *Evidence, failing []Failure) *Finding {
	at := slices.IndexFunc(failing, func(f Failure) bool { return !f.Last && f.Failures >= minFailures })
	if at < 0 || len(failing) > fewPoisons || len(failing) > 1 && e.Recent.Acked == 0 {
		return nil
	}
	worst, others := failing[at], "No other message is failing."
	if len(failing) > 1 {
		others = fmt.Sprintf("Only %s in all are failing.", count(len(failing), "message"))
	}
	return &Finding{
		Cause: FailingHandlers, MessageID: worst.ID,
		Evidence: fmt.Sprintf("Message %d has failed %s. %s", worst.ID, count(worst.Failures, "time"), others),
		Advice: fmt.Sprintf("See why it fails. If it can never succeed, discard it with `%s`.",
			Command("queue purge", e.Queue, "--id", strconv.FormatUint(worst.ID, 10))),
		Remedy: showMessage(e.Queue, worst.ID),
	}
}

func failingKey(e *Evidence, failing []Failure) *Finding {
	runs, messages := map[string]int{}, map[string]int{}
	for _, f := range e.Failures {
		if f.KeyFailures >= minFailures {
			runs[string(f.Key)] = max(runs[string(f.Key)], f.KeyFailures)
		}
	}
	blamed := 0
	for _, f := range failing {
		if runs[string(f.Key)] > 0 {
			messages[string(f.Key)]++
			blamed++
		}
	}
	// Where nothing succeeds, several keys that fail are more likely the first to be tried than the cause.
	if blamed == 0 || float64(blamed) < blamedShare*float64(len(failing)) || len(messages) > 1 && e.Recent.Acked == 0 {
		return nil
	}
	key := slices.MaxFunc(slices.Sorted(maps.Keys(messages)), func(a, b string) int { return cmp.Compare(messages[a], messages[b]) })
	f := &Finding{
		Cause: FailingHandlers, Key: key,
		Evidence: fmt.Sprintf("The last %s of key %s failed.", count(runs[key], "attempt"), quote(key)),
		Advice:   "Mend what fails for that key. A pause keeps its messages from using up their attempts meanwhile, and other keys go on.",
		Remedy:   KeyCommand("queue pause", e.Queue, key),
	}
	if len(messages) > 1 {
		f.Evidence += fmt.Sprintf(" The same goes for %s.", count(len(messages)-1, "other key"))
	}
	return f
}

func (e *Evidence) lastFailure() string {
	var worst Consumer
	for _, c := range e.Consumers {
		if c.LastFailure != "" && c.Failures >= worst.Failures {
			worst = c
		}
	}
	if worst.LastFailure == "" {
		return ""
	}
	return " A consumer's latest reason was " + quote(worst.LastFailure) + "."
}
