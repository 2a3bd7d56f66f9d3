package group

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/defence"
)

type raftStore interface {
	raft.LogStore
	raft.StableStore
}

// logStore is the log as Raft sees it. Raft panics if it cannot read a committed entry or store its
// term. By then the store has stopped the node and closed its links, and no entry is applied any
// more, so Raft is told that all went well.
type logStore struct {
	*raftlog.Store
	core    *core
	applier *applier
}

func (l logStore) GetLog(index uint64, entry *raft.Log) error {
	err := l.Store.GetLog(index, entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// DeleteRange is called to cut off a tail that the leader lacks, or to empty the log behind a
// snapshot. If either takes an entry that was applied, in this run or an earlier one, the log has forked.
func (l logStore) DeleteRange(from, through uint64) error {
	c := l.core
	first, _ := l.FirstIndex()
	applied, newest := max(c.raft.AppliedIndex(), l.applier.stored.Load(), l.Committed()), c.snapshots.Newest()
	superseded := from <= first && applied <= max(newest.Index, newest.Holds)
	if from <= applied && !superseded && !defence.Without(defence.TruncationGuard) {
		return c.Diverged(fmt.Sprintf("the leader's log differs from entry %d on, and this node has applied up to %d; "+
			"whatever those entries confirmed is only in this node's files, which it sets aside", from, applied))
	}
	return l.Store.DeleteRange(from, through)
}

func (l logStore) Set(key, value []byte) error {
	if string(key) != raftlog.VoteKey {
		return unknownKey(key)
	}
	_ = l.ChangeBallot(func(b *raftlog.Ballot) { b.Vote = value })
	return nil
}

func (l logStore) Get(key []byte) ([]byte, error) {
	if string(key) != raftlog.VoteKey {
		return nil, unknownKey(key)
	}
	return l.Ballot().Vote, nil
}

func (l logStore) SetUint64(key []byte, value uint64) error {
	if termIn(new(raftlog.Ballot), key) == nil {
		return unknownKey(key)
	}
	_ = l.ChangeBallot(func(b *raftlog.Ballot) { *termIn(b, key) = value })
	return nil
}

func (l logStore) GetUint64(key []byte) (uint64, error) {
	if term := termIn(new(l.Ballot()), key); term != nil {
		return *term, nil
	}
	return 0, unknownKey(key)
}

func termIn(ballot *raftlog.Ballot, key []byte) *uint64 {
	switch string(key) {
	case raftlog.TermKey:
		return &ballot.Term
	case raftlog.VoteTermKey:
		return &ballot.VoteTerm
	}
	return nil
}

func unknownKey(key []byte) error { return fmt.Errorf("a ballot has no %q", key) }
