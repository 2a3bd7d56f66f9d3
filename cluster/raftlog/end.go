package raftlog

import "cmp"

// End is the last entry of a log. Raft takes the greater for the better log.
type End struct{ Term, Index uint64 }

// Compare orders two logs as an election does.
func (e End) Compare(other End) int {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index))
}

// EndAfter is the end of this log, or that of the snapshot before it if that is further on.
func (s *Store) EndAfter(snapshot End) End {
	index, term := s.Last()
	if snapshot.Index > index {
		return snapshot
	}
	return End{Term: term, Index: index}
}
