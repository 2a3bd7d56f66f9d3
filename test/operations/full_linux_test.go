package operations

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const mib = 1 << 20

func TestANodeWhoseDiskHasFilledStartsAgainAndCanBeEmptied(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			c, disk := proc.New(t, nodes), testkit.SmallDisk(t, 320*mib)
			n := c.Nodes[0]
			n.Dir = filepath.Join(disk, "data")
			c.Start()
			c.Sluice("usage", "set", "--store", "1GiB")
			for _, queue := range []string{"consumed", "purged"} {
				publish := c.Command("publish", queue, "--count", "150")
				publish.Stdin = strings.NewReader(strings.Repeat("x", 200_000))
				publish.Output(t)
			}

			// The node stops at its next flush, and whatever it frees until then is taken too.
			testkit.FillDisk(t, disk)
			change := n.Command("quota", "set", "any", "--rate", "1/s").Start(t)
			testkit.Until(t, "the node has stopped", func() bool {
				testkit.FillDisk(t, disk)
				return !n.Running()
			})
			change.Kill()
			wantWords(t, n.Stderr(), "no space left", "free space")
			intruder := testkit.FillDisk(t, disk)

			n.Start()
			n.WaitReady()
			wantWords(t, n.Stderr(), "deleted its ballast")
			publish := n.Command("publish", "new", "hello")
			testkit.Until(t, "publishes are refused", func() bool { return strings.Contains(publish.Run(t).Stderr, "nearly full") })
			testkit.Equal(t, "the bytes consumed", len(n.Sluice("consume", "consumed", "--count", "150")), 150*200_001)
			n.Sluice("queue", "purge", "purged", "--force")
			testkit.Until(t, "publishes are taken", func() bool { return publish.Run(t).Status == 0 })
			awaitAlike(t, c.Nodes...)

			testkit.Must(t, os.Remove(intruder))
			testkit.Eventually(t, func() error {
				_, err := os.Stat(filepath.Join(n.Dir, "ballast"))
				return err
			})
		})
	}
}

func TestAPurgeOnANearlyFullDiskIsErasedOnceThereIsRoom(t *testing.T) {
	testkit.Long(t, "it waits for two tries to erase")
	t.Parallel()
	c, disk := proc.New(t, 1), testkit.SmallDisk(t, 320*mib)
	n := c.Nodes[0]
	n.Dir = filepath.Join(disk, "data")
	c.Start()
	c.Sluice("publish", "jobs", "hello")
	last := filepath.Join(disk, "last")
	testkit.Must(t, os.WriteFile(last, make([]byte, 8*mib), 0o600)) // less than a segment
	intruder := testkit.FillDisk(t, disk)
	testkit.Must(t, os.Remove(last))

	c.Sluice("queue", "purge", "jobs", "--force")
	testkit.Until(t, "the node has tried to erase", func() bool { return strings.Contains(n.Stderr(), "cannot erase") || !n.Running() })
	wantWords(t, n.Stderr(), "no room to begin a segment")
	testkit.Must(t, os.Remove(intruder))
	testkit.Until(t, "the node has erased", func() bool { return strings.Contains(n.Stderr(), "erased purged messages") })
}

func TestANodeWithNoBallastFindsRoomForItsReplayInTheLog(t *testing.T) {
	t.Parallel()
	t.Run("with its last segment whole", func(t *testing.T) { startWithNoBallast(t, func(string) error { return nil }) })
	t.Run("with its last segment short", func(t *testing.T) {
		startWithNoBallast(t, func(segment string) error {
			content, err := os.ReadFile(segment)
			return errors.Join(err, os.Truncate(segment, int64(len(bytes.TrimRight(content, "\x00"))-1)))
		})
	})
}

func startWithNoBallast(t *testing.T, alter func(lastSegment string) error) {
	t.Parallel()
	const messages, size = 220, 200_000 // short of a snapshot, and some are past the last write-back
	c, disk := proc.New(t, 1), testkit.SmallDisk(t, 320*mib)
	n := c.Nodes[0]
	n.Dir = filepath.Join(disk, "data")
	c.Start()
	publish := c.Command("publish", "jobs", "--count", fmt.Sprint(messages))
	publish.Stdin = strings.NewReader(strings.Repeat("x", size))
	publish.Output(t)
	n.Kill()
	segments, err := filepath.Glob(filepath.Join(n.Dir, "raft", "wal", "*.wal"))
	testkit.Must(t, errors.Join(err, alter(segments[len(segments)-1])))

	last := filepath.Join(disk, "last")
	testkit.Must(t, errors.Join(os.Remove(filepath.Join(n.Dir, "ballast")), os.WriteFile(last, make([]byte, mib), 0o600)))
	testkit.FillDisk(t, disk)
	testkit.Must(t, os.Remove(last))

	c.Start()
	n.Sluice("backup", filepath.Join(t.TempDir(), "backup")) // which flushes what was replayed
	n.Kill()
	c.Start()
	testkit.Equal(t, "the bytes consumed", len(n.Sluice("consume", "jobs", "--count", fmt.Sprint(messages))), messages*(size+1))
}
