package digest

// Verdict is what the sums of one entry mean for one node.
type Verdict int

// The verdicts.
const (
	// Cleared means that the sums agree, or that only other nodes are outvoted.
	Cleared Verdict = iota
	// Outvoted means that a majority of the voters has another sum than this node.
	Outvoted
	// Undecided means that the sums differ, and none has a majority.
	Undecided
)

// Tally judges the sums of one entry, which are by node, for the node self.
func Tally(sums map[string]uint32, voters []string, self string) Verdict {
	votes := map[uint32]int{}
	for _, sum := range sums {
		votes[sum] = 0
	}
	if len(votes) <= 1 {
		return Cleared
	}
	for _, voter := range voters {
		sum, known := sums[voter]
		if !known {
			continue
		}
		if votes[sum]++; votes[sum] > len(voters)/2 {
			if own, known := sums[self]; known && own != sum {
				return Outvoted
			}
			return Cleared
		}
	}
	return Undecided
}
