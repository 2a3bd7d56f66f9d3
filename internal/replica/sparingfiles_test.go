package replica

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

func TestACompactionThatRunsShortOfRoomEndsAtOnceAndTheNextOneWaits(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		disk, began := memdisk.New(), time.Now()
		disk.Fill(spareBytes + spareCheckBytes)
		files := &sparingFiles{FS: disk, dir: "/"}
		table, err := files.Create("/first", compactionWrites)
		for err == nil {
			_, err = table.Write(make([]byte, spareCheckBytes))
		}
		testkit.ErrorIs(t, err, errNoRoomToCompact)
		_, err = files.Create("/flushed", "pebble-memtable-flush")
		testkit.Must(t, err)
		testkit.Equal(t, "the time for which the room was held", time.Since(began), 0)

		_, err = files.Create("/second", compactionWrites)
		testkit.Must(t, err)
		testkit.Equal(t, "the pause", time.Since(began), sparePause)
	})
}
