package store

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/internal/testkit"
)

func TestADamagedTableIsNotReadAgainWithoutPause(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const tooMany = 50
		files, reports := vfs.NewMem(), new(atomic.Int64)
		open := func() *Disk {
			d, err := Open(files, "state", slog.New(slog.DiscardHandler), Alarms{
				Halt: func(err error) { panic(err) },
				Damaged: func(error) {
					if reports.Add(1) >= tooMany {
						time.Sleep(time.Second) // so that the test can end
					}
				},
			})
			testkit.Must(t, err)
			return d
		}
		d := open()
		testkit.Must(t, d.db.Set([]byte{1}, nil, pebble.NoSync))
		testkit.Must(t, d.Compact(t.Context()))
		tables, err := d.Tables()
		testkit.Must(t, err)
		testkit.Must(t, d.Close())
		table, err := files.UnsafeGetFileDataBuffer("state/" + tables[0])
		testkit.Must(t, err)
		table[len(table)-1] ^= 1

		d = open()
		time.Sleep(time.Second)
		if n := reports.Load(); n == 0 || n >= tooMany {
			t.Errorf("the table was found damaged %d times in a second", n)
		}
		testkit.Must(t, d.Close())
	})
}
