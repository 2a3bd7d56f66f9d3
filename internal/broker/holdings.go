package broker

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"time"

	"github.com/sluicemq/sluice/queue"
)

// minGaps is how many gaps the holdings may have beyond one for each that is held.
const minGaps = 32

// holdings is a consumer's leases for which no verdict has been proposed. By tag, those it has
// started come first, then those sent, then those in its session's outbox, then those on standby.
type holdings struct {
	// slots is in the order of tags. One that ends stays as a gap until closing those is worth a pass,
	// so verdicts cost the same in any order. There is no gap at either end.
	slots []holding
	gaps  int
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
	// sentAt is when it was sent, or when its consumer was free to run it again.
	sentAt int64
	// alone says that it was sent to a consumer that held nothing older.
	alone bool
	gap   bool
	// source is where it came from, if through a feed, and leaseTag its tag there.
	source   *source
	leaseTag uint64
	// behind is how many others were running when it was started.
	behind int32
	// faults counts the runs that have failed while the consumer kept it.
	faults int32
	// failures, id and key are its message's.
	failures int32
	id       uint64
	key      queue.Key
}

func (hs *holdings) len() int { return len(hs.slots) - hs.gaps }

func (hs *holdings) oldest() *holding { return &hs.slots[0] }

func (hs *holdings) newest() *holding { return &hs.slots[len(hs.slots)-1] }

// all yields them, the oldest first.
func (hs *holdings) all() iter.Seq[*holding] { return hs.from(0) }

// from yields those of a tag and above.
func (hs *holdings) from(tag uint64) iter.Seq[*holding] {
	return func(yield func(*holding) bool) {
		for at := search(hs.slots, tag); at < len(hs.slots); at++ {
			if h := &hs.slots[at]; !h.gap && !yield(h) {
				return
			}
		}
	}
}

// nth counts from 0 for the oldest, and there must be so many. It is quick for the first unstarted.
func (hs *holdings) nth(n int) (found *holding) {
	var from uint64
	if n >= hs.takenCount {
		from, n = hs.taken+1, n-hs.takenCount
	}
	for found = range hs.from(from) {
		if n--; n < 0 {
			break
		}
	}
	return found
}

// search returns where a tag is or belongs.
func search(slots []holding, tag uint64) int {
	// Tags mostly run on, which gives the place away.
	if len(slots) > 0 {
		if guess := tag - slots[0].tag; guess < uint64(len(slots)) && slots[guess].tag == tag {
			return int(guess)
		}
	}
	return sort.Search(len(slots), func(i int) bool { return slots[i].tag >= tag })
}

// slot is nil if the tag has none, not even a gap.
func (hs *holdings) slot(tag uint64) *holding {
	if at := search(hs.slots, tag); at < len(hs.slots) && hs.slots[at].tag == tag {
		return &hs.slots[at]
	}
	return nil
}

// find is nil for a tag that is not held.
func (hs *holdings) find(tag uint64) *holding {
	if h := hs.slot(tag); h != nil && !h.gap {
		return h
	}
	return nil
}

func (hs *holdings) holds(tag uint64) bool { return hs.find(tag) != nil }

// add takes one that is newer than all the others.
func (hs *holdings) add(h holding) {
	hs.slots = append(hs.slots, h)
	hs.count(&h, 1)
}

// restore puts back some that were removed, in one pass at most.
func (hs *holdings) restore(removed []holding) {
	var slotless []holding
	for _, h := range removed {
		if gap := hs.slot(h.tag); gap != nil {
			*gap = h
			hs.gaps--
		} else {
			slotless = append(slotless, h)
		}
		hs.count(&h, 1)
	}
	slices.SortFunc(slotless, func(a, b holding) int { return cmp.Compare(a.tag, b.tag) })
	unmoved := len(hs.slots)
	hs.slots = append(hs.slots, slotless...)
	for i, h := range slices.Backward(slotless) {
		at := search(hs.slots[:unmoved], h.tag)
		copy(hs.slots[at+i+1:], hs.slots[at:unmoved])
		hs.slots[at+i], unmoved = h, at
	}
}

func (hs *holdings) count(h *holding, sign int) {
	hs.bytes += int64(sign) * h.size
	if h.source != nil {
		h.source.held += sign
		h.source.bytes += int64(sign) * h.size
	}
	if h.tag <= hs.taken {
		hs.countTaken(h, sign)
	}
}

func (hs *holdings) countTaken(h *holding, sign int) {
	hs.takenCount += sign
	hs.takenBytes += int64(sign) * h.size
	if h.source != nil {
		h.source.taken += sign
	}
}

// take marks deliveries as started, and says how many that was and how long the last had waited.
func (hs *holdings) take(upTo uint64, now int64) (n int, waited time.Duration) {
	if upTo = min(upTo, hs.lastSent); upTo <= hs.taken {
		return 0, 0
	}
	for h := range hs.from(hs.taken + 1) {
		if h.tag > upTo {
			break
		}
		waited, h.since = time.Duration(now-h.since), now
		h.behind = int32(hs.takenCount)
		hs.countTaken(h, 1)
		n++
	}
	hs.taken = upTo
	return n, waited
}

// vacate leaves a gap, and returns what was there. Tidy must follow the last of a run.
func (hs *holdings) vacate(slot *holding) holding {
	h := *slot
	hs.count(slot, -1)
	*slot = holding{tag: h.tag, gap: true}
	hs.gaps++
	return h
}

func (hs *holdings) tidy() {
	for hs.gaps > 0 && hs.oldest().gap {
		hs.slots, hs.gaps = hs.slots[1:], hs.gaps-1
	}
	for hs.gaps > 0 && hs.newest().gap {
		hs.slots, hs.gaps = hs.slots[:len(hs.slots)-1], hs.gaps-1
	}
	if hs.gaps > hs.len()+minGaps {
		hs.slots, hs.gaps = slices.DeleteFunc(hs.slots, func(h holding) bool { return h.gap }), 0
	}
}

// removeSent takes out the given tags and all up to upTo, and counts the tags it did not find.
// One that was never sent is not found, so a client cannot ack what it has not seen.
func (hs *holdings) removeSent(tags []uint64, upTo uint64) (removed []holding, missing int) {
	defer hs.tidy()
	var covered []holding
	if upTo > 0 {
		covered = hs.slots[:search(hs.slots, min(upTo, hs.lastSent)+1)]
	}
	removed = make([]holding, 0, len(covered)+len(tags))
	for i := range covered {
		if !covered[i].gap {
			removed = append(removed, hs.vacate(&covered[i]))
		}
	}
	for _, tag := range tags {
		switch h := hs.find(tag); {
		case h != nil && tag <= hs.lastSent:
			removed = append(removed, hs.vacate(h))
		case tag > upTo:
			missing++
		}
	}
	return removed, missing
}

// removeLast takes out the n newest, and returns their tags, newest first.
func (hs *holdings) removeLast(n int) (tags []uint64) {
	for range n {
		tags = append(tags, hs.vacate(hs.newest()).tag)
		hs.tidy()
	}
	return tags
}

// removeFrom takes out those that came from a source.
func (hs *holdings) removeFrom(s *source) {
	for at := 0; s.held > 0; at++ {
		if hs.slots[at].source == s {
			hs.vacate(&hs.slots[at])
		}
	}
	hs.tidy()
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
	for _, tag := range slices.Sorted(slices.Values(tags)) {
		if tag == hs.firstLapsed {
			hs.firstLapsed++ // it is named, so it is reported as missing
		}
	}
	if hs.firstLapsed > hs.lastLapsed {
		hs.firstLapsed = 0
	}
	return covers
}
