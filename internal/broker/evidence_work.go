package broker

import (
	"math"
	"time"

	"github.com/sluicemq/sluice/internal/observe/explain"
)

const (
	// workPeriod is the least that a consumer's recent figures cover, and half the most.
	workPeriod = 5 * time.Second
	// An attempt is among the first if fewer than one in firstShare of the workers were running.
	firstShare = 8
	// firstMemory is the sum of places at which the older first attempts begin to fade.
	firstMemory = 1024
)

// work is how a consumer's attempts have gone. It is updated for every one, so it only adds.
type work struct {
	earlier, latest attempts
	ever            attempts

	// firstTook sums the times of the attempts that were among the first, and firstPlaces their
	// places, counted from 1.
	firstTook, firstPlaces int64

	failures    int64
	lastFailure string
}

// attempts are those that ended since some moment. Their times are in seconds.
type attempts struct {
	since, count  int64
	took, squares float64
}

func (a *attempts) add(other attempts) {
	a.count, a.took, a.squares = a.count+other.count, a.took+other.took, a.squares+other.squares
}

func newWork(now int64) work {
	return work{earlier: attempts{since: now}, latest: attempts{since: now}}
}

func (w *work) advance(now int64) {
	switch age := time.Duration(now - w.latest.since); {
	case age >= 2*workPeriod:
		w.earlier, w.latest = attempts{since: now - int64(workPeriod)}, attempts{since: now}
	case age >= workPeriod:
		w.earlier, w.latest = w.latest, attempts{since: now}
	}
}

func (w *work) record(ended []holding, verdict Verdict, reason string, workers int, now int64) {
	switch {
	case len(ended) == 0 || verdict == Released:
		return
	case verdict == Done:
		w.failures = 0
	case verdict == Failed || verdict == Hopeless || verdict == Returned:
		w.failures, w.lastFailure = w.failures+int64(len(ended)), reason
	}
	batch, first := attempts{count: int64(len(ended))}, int32(max(workers/firstShare, 1))
	for i := range ended {
		h := &ended[i]
		took := float64(now-h.since) * 1e-9
		batch.took, batch.squares = batch.took+took, batch.squares+took*took
		if h.behind < first {
			w.firstTook, w.firstPlaces = w.firstTook+now-h.since, w.firstPlaces+int64(h.behind)+1
		}
	}
	if w.firstPlaces > firstMemory {
		w.firstTook, w.firstPlaces = w.firstTook/2, w.firstPlaces/2
	}
	w.advance(now)
	w.latest.add(batch)
	w.ever.add(batch)
}

func (w *work) describe(d *explain.Consumer, now int64) {
	w.advance(now)
	recent := w.earlier
	recent.add(w.latest)
	d.Window, d.Finished = seconds(now-recent.since), recent.count
	d.Failures, d.LastFailure = w.failures, w.lastFailure
	if n := float64(recent.count); n > 0 {
		mean := recent.took / n
		d.Work, d.Spread = explain.Seconds(mean), explain.Seconds(math.Sqrt(max(recent.squares/n-mean*mean, 0)))
	}
	if d.EverFinished = w.ever.count > 0; d.EverFinished {
		d.Usual = explain.Seconds(w.ever.took / float64(w.ever.count))
	}
	if w.firstPlaces > 0 {
		d.Turn = seconds(w.firstTook / w.firstPlaces)
	}
}
