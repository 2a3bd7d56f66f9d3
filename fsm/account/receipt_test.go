package account

import (
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestReceiptsAreForTheLatestGrantsAndNoOtherCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]uint64{0, 1 << 40, math.MaxUint64 - 20_000}).Draw(t, "base")
		g, added, latest := new(granted), map[uint64]bool{}, base
		for _, offset := range rapid.SliceOf(rapid.Uint64Range(0, 20_000)).Draw(t, "grants") {
			g.add(base + offset)
			added[base+offset], latest = true, max(latest, base+offset)
		}
		if len(g.words) > receiptWords {
			t.Fatalf("%d words are kept", len(g.words))
		}
		for offset := range uint64(20_001) {
			seq := base + offset
			if recent := added[seq] && latest-seq < (receiptWords-1)*callsPerWord; g.has(seq) && !added[seq] || recent && !g.has(seq) {
				t.Fatalf("call %d of %d: granted %v, and has a receipt %v", seq, latest, added[seq], g.has(seq))
			}
		}
	})
}
