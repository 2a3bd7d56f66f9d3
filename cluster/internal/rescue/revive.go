package rescue

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
	"github.com/sluicemq/sluice/cluster/raftlog"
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

// SkipIDs logs that skip, at the first start of the only node of a revived cluster.
func SkipIDs(dir *datadir.Dir, log *raftlog.Store, newest snapshot.Meta, now time.Time) error {
	if !dir.Identity().Revived {
		return nil
	}
	end := log.EndAfter(raftlog.End{Term: newest.Term, Index: newest.Index})
	entry := append(make([]byte, ledger.EntryHeaderBytes), ledger.SkipIDsRecord(idsSpentBy(now))...)
	ledger.PutEntryHeader(entry, 0) // it does not move log time
	if err := log.StoreLog(&raft.Log{Index: end.Index + 1, Term: end.Term, Type: raft.LogCommand, Data: entry}); err != nil {
		return err
	}
	return dir.Update(func(i *datadir.Identity) { i.Revived = false })
}
