package console

import "github.com/sluicemq/sluice/cluster"

var meanings = map[cluster.Condition]string{
	cluster.Unsure:     "Its log may lack its last append, so it does not vote until a leader has refilled it.",
	cluster.Damaged:    "It waits for a healthy majority to be rebuilt from.",
	cluster.Rebuilding: "It has set its files aside, and is copying the state.",
	cluster.Stalled:    "Its disk does not answer.",
	cluster.Disputed:   "Replicas differ, and it cannot tell which is right.",
}

// unsound is false for a node that has not said.
func unsound(node cluster.Member) bool {
	return node.Condition != "" && node.Condition != cluster.Sound
}

// tone is milder for the conditions that a node leaves by itself.
func tone(condition cluster.Condition) string {
	if condition == cluster.Unsure || condition == cluster.Rebuilding {
		return "warn"
	}
	return "bad"
}
