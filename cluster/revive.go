package cluster

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
)

// A state that was restored or recovered has forgotten the last ids that its cluster gave out, and
// only the clock can say how many those may be. So it skips to idsPerMicro for each microsecond
// since idEpoch, which is more than a cluster can use, and lasts for 69 years.
const (
	idsPerMicro = 4
	// maxSkip leaves room below 2^53, up to which every JSON reader keeps a number exact.
	maxSkip = 1<<53 - 1<<48
)

var idEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func idsSpentBy(now time.Time) uint64 {
	return uint64(min(max(now.Sub(idEpoch).Microseconds()*idsPerMicro, 1), maxSkip))
}

// skipIDs logs that skip, at the first start of the only node of a revived cluster.
func (n *Host) skipIDs() error {
	if !n.dir.Identity().Revived {
		return nil
	}
	index, term := n.entries.Last()
	if newest := n.snapshots.Newest(); newest.Index > index {
		index, term = newest.Index, newest.Term
	}
	skip := newRecord(recordSkipIDs, order.AppendUint64(nil, idsSpentBy(faults.WallClock(n.config.Name))))
	entry := append(make([]byte, entryHeaderBytes), skip...)
	putEntryHeader(entry, 0) // it does not move log time
	if err := n.entries.StoreLog(&raft.Log{Index: index + 1, Term: term, Type: raft.LogCommand, Data: entry}); err != nil {
		return err
	}
	return n.dir.Update(func(i *datadir.Identity) { i.Revived = false })
}
