package operations

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestTheSpaceOfExpiredRecordsComesBack(t *testing.T) {
	t.Parallel()
	// allowance is what docs/limits.md lets the state take beyond twice its meters.
	const ids, allowance = 40_000, 32 << 20
	for _, busy := range []bool{false, true} {
		t.Run(fmt.Sprint("busy=", busy), func(t *testing.T) {
			t.Parallel()
			n := proc.Start(t, 1).Nodes[0]
			if busy {
				defer keepBusy(t, n)()
			}
			n.Sluice("queue", "set", "jobs", "--dedup-window", "10s")
			c, err := client.Dial(t.Context(), n.Addr())
			testkit.Must(t, err)
			defer c.Close()
			onDisk := func() int64 { return n.DiskUsed("state", "snapshots") }
			for i := range ids {
				_, err := c.PublishAsync(t.Context(), "jobs", nil, client.DedupID(fmt.Sprintf("%d-%01000d", i*7919%1_000_003, 0)))
				testkit.Must(t, err)
			}
			testkit.Must(t, c.Flush(t.Context()))
			n.Sluice("backup", filepath.Join(t.TempDir(), "backup")) // so that a snapshot links to them
			n.Sluice("queue", "purge", "jobs", "--force")
			testkit.Await(t, "no more than the allowance", onDisk, func(bytes int64) bool { return bytes <= allowance })
		})
	}
}
