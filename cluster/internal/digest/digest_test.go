package digest

import (
	"strings"
	"testing"
)

func TestOnlyEntriesThatBothHoldAreCompared(t *testing.T) {
	var ours, theirs Ring
	for index := uint64(1); index <= 3*keptSamples; index++ {
		ours.Add(Sample{index, uint32(index)})
	}
	const last = 3 * keptSamples
	for _, sample := range []Sample{{1, 0}, {last - 2, last - 2}, {last - 1, 7}, {last, 8}, {last + 1, 0}} {
		theirs.Add(sample)
	}
	odd, through := ours.Compare(Decode(theirs.Encode(0, 10)))
	if odd == nil || *odd != (Sample{last - 1, 7}) || through != last {
		t.Errorf("they differ at %+v, and were compared through %d", odd, through)
	}
}

func TestOnlyAMajorityOfTheVotersDecides(t *testing.T) {
	type sums = map[string]uint32
	for name, c := range map[string]struct {
		sums   sums
		voters string
		want   Verdict
	}{
		"all agree":               {sums{"a": 1, "b": 1}, "abc", Cleared},
		"another is odd":          {sums{"a": 1, "b": 1, "c": 2}, "abc", Cleared},
		"this one is odd":         {sums{"a": 2, "b": 1, "c": 1}, "abc", Outvoted},
		"one against one":         {sums{"a": 1, "b": 2}, "abc", Undecided},
		"all differ":              {sums{"a": 1, "b": 2, "c": 3}, "abc", Undecided},
		"non-voters do not count": {sums{"a": 1, "b": 2, "d": 2, "e": 2}, "abc", Undecided},
		"a non-voter is odd":      {sums{"a": 1, "b": 2}, "b", Outvoted},
		"this one has no sum":     {sums{"b": 1, "c": 2}, "abc", Undecided},
	} {
		if got := Tally(c.sums, strings.Split(c.voters, ""), "a"); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
