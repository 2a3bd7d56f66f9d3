package cluster

import (
	"testing"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

func TestTheLogIsHeldForATransferForAsLongAsTheDiskHasRoom(t *testing.T) {
	n := &Host{config: Config{retention: defaultRetention}, entries: new(raftlog.Store)}
	n.NoteFreeSpace(100<<30, false)
	for progress, want := range map[raftnet.Progress]int64{{}: 1 << 30, {Installing: 5}: 50 << 30, {Installed: true}: 50 << 30} {
		if got := n.holdFor(progress); got != want {
			t.Errorf("%d bytes are held for %+v, want %d", got, progress, want)
		}
	}
}
