package cluster

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

type raftStore interface {
	raft.LogStore
	raft.StableStore
}

// raftLog is the log as Raft sees it. Raft panics if it cannot read a committed entry or store its
// term. By then the store has stopped the node and closed its links, and no entry is applied any
// more, so Raft is told that all went well.
type raftLog struct {
	*raftlog.Store
	node *Host
}

func (l raftLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.Store.GetLog(index, entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// DeleteRange is called to cut off a tail that the leader lacks, or to empty the log behind a
// snapshot. If either takes an entry that was applied, in this run or an earlier one, the log has forked.
func (l raftLog) DeleteRange(from, through uint64) error {
	n := l.node
	first, _ := l.FirstIndex()
	applied, newest := max(n.raft.AppliedIndex(), n.replica.stored.Load(), l.Committed()), n.snapshots.Newest()
	superseded := from <= first && applied <= max(newest.Index, newest.Holds)
	if from <= applied && !superseded && !faults.Without(faults.TruncationGuard) {
		return n.diverge(fmt.Sprintf("the leader's log differs from entry %d on, and this node has applied up to %d; "+
			"whatever those entries confirmed is only in this node's files, which it sets aside", from, applied))
	}
	return l.Store.DeleteRange(from, through)
}

// diverge stops a node whose replica is not the cluster's, until it is rebuilt.
func (n *Host) diverge(cause string) error {
	n.log.Error("this replica has diverged; it stops serving, and is rebuilt", "cause", cause)
	n.link.Suspend()
	damage := errors.Join(datadir.Damaged("%s", cause), n.dir.Update(func(i *datadir.Identity) { i.Diverged = cause }))
	n.failNow(damage)
	return damage
}

func (l raftLog) Set(key, value []byte) error {
	if string(key) != raftlog.VoteKey {
		return unknownKey(key)
	}
	_ = l.ChangeBallot(func(b *raftlog.Ballot) { b.Vote = value })
	return nil
}

func (l raftLog) Get(key []byte) ([]byte, error) {
	if string(key) != raftlog.VoteKey {
		return nil, unknownKey(key)
	}
	return l.Ballot().Vote, nil
}

func (l raftLog) SetUint64(key []byte, value uint64) error {
	if termIn(new(raftlog.Ballot), key) == nil {
		return unknownKey(key)
	}
	_ = l.ChangeBallot(func(b *raftlog.Ballot) { *termIn(b, key) = value })
	return nil
}

func (l raftLog) GetUint64(key []byte) (uint64, error) {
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
