package broker

import (
	"cmp"
	"math"
	"time"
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
	endedAt         int64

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

// recordWork comes before the pace hears of the same verdict.
func (c *consumer) recordWork(ended []holding, verdict Verdict, reason string) {
	if len(ended) == 0 || verdict == Released || verdict == Expired {
		return
	}
	w, last, now := &c.work, &ended[len(ended)-1], c.session.broker.replica.Now()
	if verdict.Fails() && !verdict.Keeps() && last.faults > 0 { // its failure has been recorded
		if verdict == Rejected {
			w.lastFailure = reason
		}
		return
	}
	// One thread begins each message as it ends the one before, so the wait in its buffer is no part of the work.
	own := time.Duration(now - max(w.endedAt, ended[0].sentAt))
	c.crowd.finished(time.Duration(now-cmp.Or(w.endedAt, last.sentAt)), own, now)
	batch := w.record(ended, verdict, reason, c.credit.Workers, now)
	if c.polls {
		batch.took = own.Seconds()
	}
	w.ever.add(batch)
	w.endedAt = now
}

func (w *work) record(ended []holding, verdict Verdict, reason string, workers int, now int64) attempts {
	switch {
	case verdict == Done:
		w.failures = 0
	case verdict.Fails():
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
	return batch
}

// WorkStats is how a consumer's attempts have gone.
type WorkStats struct {
	// Finished counts the attempts that ended within Period. They took Mean on average, with a
	// standard deviation of Spread.
	Finished             int64
	Period, Mean, Spread time.Duration
	// Usual is the average since it subscribed, if it has EverFinished.
	Usual        time.Duration
	EverFinished bool
	// Serial is what an attempt took while few were running, divided by its place among them. If only
	// one runs at a time, that is how long it takes.
	Serial time.Duration
	// Failures counts the attempts that have failed since its last ack.
	Failures    int64
	LastFailure string
}

func (w *work) stats(now int64) WorkStats {
	w.advance(now)
	recent := w.earlier
	recent.add(w.latest)
	s := WorkStats{Finished: recent.count, Period: time.Duration(now - recent.since), Failures: w.failures, LastFailure: w.lastFailure}
	duration := func(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
	if n := float64(recent.count); n > 0 {
		mean := recent.took / n
		s.Mean, s.Spread = duration(mean), duration(math.Sqrt(max(recent.squares/n-mean*mean, 0)))
	}
	if s.EverFinished = w.ever.count > 0; s.EverFinished {
		s.Usual = duration(w.ever.took / float64(w.ever.count))
	}
	if w.firstPlaces > 0 {
		s.Serial = time.Duration(w.firstTook / w.firstPlaces)
	}
	return s
}
