package group

import (
	"testing"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

func TestTheLogIsHeldForATransferForAsLongAsTheDiskHasRoom(t *testing.T) {
	r := &retainer{core: &core{entries: new(raftlog.Store)}, limits: DefaultRetention}
	r.free.Store(100 << 30)
	for progress, want := range map[raftnet.Progress]int64{{}: 1 << 30, {Installing: 5}: 50 << 30, {Installed: true}: 50 << 30} {
		if got := r.holdFor(progress); got != want {
			t.Errorf("%d bytes are held for %+v, want %d", got, progress, want)
		}
	}
}
