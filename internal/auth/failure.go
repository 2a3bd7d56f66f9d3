package auth

import (
	"slices"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
)

const (
	// maxFailureKinds is how many a report tells apart. One more record counts all the others.
	maxFailureKinds = 8
	// The pause after a report doubles while logins go on failing, and halves while they do not.
	minReportPause = time.Second
	maxReportPause = 32 * time.Second
)

// failure is a kind of failed login. Its user is empty unless there is one of that name, as any other
// may be a password typed in the wrong place.
type failure struct {
	from           origin
	protocol, user string
}

type failureCount struct {
	failure
	attempts int64
}

// failures reports failed logins to the log and the audit trail. The first goes at once and later ones
// are counted, so what strangers can make a node write does not depend on how hard they try.
type failures struct {
	trail Trail

	mu        sync.Mutex
	counts    []failureCount
	reporting bool
}

func (fs *failures) add(f failure) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	i := slices.IndexFunc(fs.counts, func(c failureCount) bool { return c.failure == f })
	switch {
	case i >= 0:
		fs.counts[i].attempts++
	case len(fs.counts) < maxFailureKinds:
		fs.counts = append(fs.counts, failureCount{f, 1})
	case len(fs.counts) == maxFailureKinds:
		fs.counts = append(fs.counts, failureCount{attempts: 1})
	default:
		fs.counts[maxFailureKinds].attempts++
	}
	if !fs.reporting {
		fs.reporting = true
		go fs.reportUntilQuiet()
	}
}

func (fs *failures) reportUntilQuiet() {
	for pause := minReportPause / 2; ; {
		counts := fs.take(pause <= minReportPause)
		switch {
		case len(counts) > 0:
			fs.report(counts)
			pause = min(2*pause, maxReportPause)
		case pause <= minReportPause:
			return
		default:
			pause /= 2
		}
		select {
		case <-time.After(pause):
		case <-fs.trail.replica.Host().Done():
			fs.report(fs.take(false))
			return
		}
	}
}

// take empties the counts. If there are none and the reporter is to end, the next failure starts another.
func (fs *failures) take(endIfNone bool) (counts []failureCount) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	counts, fs.counts = fs.counts, nil
	fs.reporting = len(counts) > 0 || !endIfNone
	return counts
}

func (fs *failures) report(counts []failureCount) {
	r := fs.trail.replica
	for _, c := range counts {
		by := fs.trail.Actor(&Login{Remote: c.from.String(), Protocol: c.protocol})
		act := fsm.Act{Verb: fsm.FailedLogin, Subject: fsm.OnUser, Target: c.user, Counts: []fsm.Count{{Name: "attempts", N: c.attempts}}}
		fs.trail.Log(by, act)
		r.Lock()
		if fs.trail.Kept() {
			r.Proposals().Propose(&fsm.Audited{By: by, Act: act}, nil)
		}
		r.Unlock()
	}
}
