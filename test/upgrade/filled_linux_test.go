//go:build upgrade

package upgrade

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// The release has no ballast, so today's node must find the room among the release's own files.
func TestADiskThatTheReleaseFilledWithQuotaKeysServesAgain(t *testing.T) {
	t.Parallel()
	w, disk := &wedge{Cluster: proc.New(t, 1), t: t, program: releasedBinary(t)}, testkit.SmallDisk(t, 200<<20)
	n := w.Nodes[0]
	n.Program, n.Dir = w.program, filepath.Join(disk, "data")
	w.Start()
	w.released("quota", "set", "api", "--rate", "1/d", "--per", "key")
	w.released("publish", "jobs", "hello", "--count", "100")
	w.released("publish", "junk", "hello", "--count", "100")

	key := func(i int64) client.AcquireOption {
		return client.QuotaKey(fmt.Sprintf("%d-%01000d", i*7919%1_000_003, 0))
	}
	c, err := client.Dial(t.Context(), n.Addr(), client.NoDiscovery(), client.GiveUpAfter(time.Second))
	testkit.Must(t, err)
	defer c.Close()
	var keys atomic.Int64
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			for n.Running() {
				_, _ = c.TryAcquire(t.Context(), "api", 1, key(keys.Add(1))) // the last ones fail
			}
		})
	}
	callers.Wait()
	// Where it had no room for the next segment of its log, the release says only that the last is sealed.
	if !strings.Contains(n.Stderr(), "no space left") && !strings.Contains(n.Stderr(), "segment is sealed") {
		t.Fatal("the release stopped for another reason than a full disk")
	}
	t.Logf("the release stopped after %d keys", keys.Load())
	w.diedAppending = true // even if it was a flush that failed, as the callers were still being logged

	n.Program = ""
	w.Start()
	w.drain("jobs", 100)
	w.Sluice("queue", "purge", "junk", "--force")
	_, err = w.dial().TryAcquire(t.Context(), "api", 1, key(1))
	testkit.ErrorIs(t, err, client.ErrQuotaExceeded)
	n.Kill()
	w.Start()
}
