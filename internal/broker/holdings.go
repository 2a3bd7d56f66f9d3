package broker

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// holdings is a consumer's leases for which no verdict has been proposed. By tag, those it has
// started come first, then those sent, then those in its session's outbox, then those on standby.
type holdings struct {
	held  []holding
	bytes int64
	// taken is the last tag started, and lastSent the last sent.
	taken, lastSent uint64
	takenCount      int
	takenBytes      int64
	// The tags that timed out, and that the consumer has not been told of, lie in this range.
	firstLapsed, lastLapsed uint64
}

type holding struct {
	tag  uint64
	size int64
	// since is when it was started or, until then, when it was sent.
	since int64
	// alone says that it was sent to a consumer that held nothing older.
	alone bool
	// source is where it came from, if through a feed, and leaseTag its tag there.
	source   *source
	leaseTag uint64
	// behind is how many others were running when it was started.
	behind int32
}

func (hs *holdings) index(tag uint64) (at int, found bool) {
	// Tags mostly have no gaps, which gives the place away.
	if len(hs.held) > 0 {
		if guess := tag - hs.held[0].tag; guess < uint64(len(hs.held)) && hs.held[guess].tag == tag {
			return int(guess), true
		}
	}
	at = sort.Search(len(hs.held), func(i int) bool { return hs.held[i].tag >= tag })
	return at, at < len(hs.held) && hs.held[at].tag == tag
}

func (hs *holdings) holds(tag uint64) bool {
	_, found := hs.index(tag)
	return found
}

func (hs *holdings) find(tag uint64) *holding {
	at, _ := hs.index(tag)
	return &hs.held[at]
}

func (hs *holdings) lastSentAt() int64 { return hs.held[len(hs.held)-1].since }

func (hs *holdings) add(h holding) {
	at := len(hs.held)
	if at > 0 && hs.held[at-1].tag > h.tag {
		at, _ = hs.index(h.tag)
	}
	hs.held = slices.Insert(hs.held, at, h)
	hs.count(h, 1)
}

func (hs *holdings) count(h holding, sign int) {
	hs.bytes += int64(sign) * h.size
	if h.source != nil {
		h.source.held += sign
	}
	if h.tag <= hs.taken {
		hs.takenCount += sign
		hs.takenBytes += int64(sign) * h.size
	}
}

// take marks deliveries as started, and says how many that was and how long the last had waited.
func (hs *holdings) take(upTo uint64, now int64) (n int, waited time.Duration) {
	hs.taken = max(hs.taken, min(upTo, hs.lastSent))
	for ; hs.takenCount < len(hs.held) && hs.held[hs.takenCount].tag <= hs.taken; n++ {
		h := &hs.held[hs.takenCount]
		waited, h.since = time.Duration(now-h.since), now
		h.behind = int32(hs.takenCount)
		hs.takenCount++
		hs.takenBytes += h.size
	}
	return n, waited
}

// removeSent takes out the given tags and all up to upTo, and counts the tags it did not find.
// One that was never sent is not found, so a client cannot ack what it has not seen.
func (hs *holdings) removeSent(tags []uint64, upTo uint64) (removed []holding, missing int) {
	removed = make([]holding, 0, len(tags))
	remove := func(at int) {
		removed = append(removed, hs.held[at])
		hs.count(hs.held[at], -1)
		// Shift the older ones, which are few: deliveries mostly end in order.
		copy(hs.held[1:], hs.held[:at])
		hs.held = hs.held[1:]
	}
	for len(hs.held) > 0 && hs.held[0].tag <= min(upTo, hs.lastSent) {
		remove(0)
	}
	for _, tag := range tags {
		switch at, found := hs.index(tag); {
		case found && tag <= hs.lastSent:
			remove(at)
		case tag > upTo:
			missing++
		}
	}
	return removed, missing
}

// removeLast takes out the n newest, and returns their tags, newest first.
func (hs *holdings) removeLast(n int) (tags []uint64) {
	kept := len(hs.held) - n
	for _, h := range slices.Backward(hs.held[kept:]) {
		tags = append(tags, h.tag)
		hs.count(h, -1)
	}
	hs.held = hs.held[:kept]
	return tags
}

// lapse notes that the tags, in rising order, were taken back.
func (hs *holdings) lapse(tags []uint64) {
	hs.firstLapsed, hs.lastLapsed = cmp.Or(hs.firstLapsed, tags[0]), tags[len(tags)-1]
}

// coversLapsed reports whether a cumulative verdict may reach a tag that was taken back. The
// consumer must hear of that, or it would take a message that is coming again for acked.
func (hs *holdings) coversLapsed(tags []uint64, upTo uint64) bool {
	if hs.firstLapsed == 0 {
		return false
	}
	covers := upTo >= hs.firstLapsed
	hs.firstLapsed = max(hs.firstLapsed, upTo+1)
	for slices.Contains(tags, hs.firstLapsed) {
		hs.firstLapsed++ // it is named, so it is reported as missing
	}
	if hs.firstLapsed > hs.lastLapsed {
		hs.firstLapsed = 0
	}
	return covers
}
