package broker

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func (hs *holdings) tags() (tags []uint64) {
	for h := range hs.all() {
		tags = append(tags, h.tag)
	}
	return tags
}

func TestHoldingsAgreeWithAPlainList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var hs holdings
	var want []uint64
	var removed []holding
	for range 20_000 {
		some := hs.lastSent - min(hs.lastSent, random.Uint64N(300))
		switch random.IntN(40) {
		case 0:
			hs.take(some, 0)
		case 1:
			hs.restore(removed)
			for _, h := range removed {
				want = append(want, h.tag)
			}
			slices.Sort(want)
			removed = nil
		case 2:
			upTo := some - min(some, 200)
			removed, _ = hs.removeSent(nil, upTo)
			want = slices.DeleteFunc(want, func(tag uint64) bool { return tag <= upTo })
		case 3:
			n := min(len(want), 2)
			hs.removeLast(n)
			want = want[:len(want)-n]
		default:
			hs.lastSent += 1 + random.Uint64N(2)
			hs.add(holding{tag: hs.lastSent, size: 1})
			want = append(want, hs.lastSent)
			named := []uint64{some, some + 1, some + 2}
			gone, _ := hs.removeSent(named, 0)
			removed = append(removed, gone...)
			want = slices.DeleteFunc(want, func(tag uint64) bool { return slices.Contains(named, tag) })
		}
		taken, _ := slices.BinarySearch(want, hs.taken+1)
		if !slices.Equal(hs.tags(), want) || hs.len() != len(want) || hs.bytes != int64(len(want)) || hs.takenCount != taken {
			t.Fatalf("got %v, of which %d are taken; want %v and %d", hs.tags(), hs.takenCount, want, taken)
		}
		if n := random.IntN(len(want) + 1); n < len(want) && (hs.nth(n).tag != want[n] || hs.oldest().gap || hs.newest().gap) {
			t.Fatalf("number %d of %v is %d", n, want, hs.nth(n).tag)
		}
		if len(hs.slots) > 2*len(want)+minGaps {
			t.Fatalf("%d holdings take %d slots", len(want), len(hs.slots))
		}
	}
}

func TestAVerdictOutOfOrderMovesNoOtherHolding(t *testing.T) {
	const held = 300_000
	hs := holdings{lastSent: held}
	for tag := range uint64(held) {
		hs.add(holding{tag: 1 + tag})
	}
	moves := 0
	for _, i := range rand.New(rand.NewPCG(1, 2)).Perm(held - 1) {
		last := hs.newest()
		first, tag := hs.oldest(), hs.oldest().tag
		if hs.removeSent([]uint64{uint64(1 + i)}, 0); hs.newest() != last || hs.holds(tag) && hs.oldest() != first {
			moves += hs.len()
		}
	}
	if moves > 2*held {
		t.Errorf("%d holdings were moved", moves)
	}
}
