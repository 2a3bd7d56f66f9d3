package store

import (
	"errors"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAnOverdueCompactionWaitsForAnOpenThatSucceeds(t *testing.T) {
	const dir, flushes = "/state", 8
	synctest.Test(t, func(t *testing.T) {
		files, logger, alarms := vfs.NewMem(), slog.New(slog.DiscardHandler), Alarms{Halt: func(err error) { panic(err) }}
		paused, err := OpenPaused(files, dir, logger, alarms)
		testkit.Must(t, err)
		for range flushes {
			testkit.Must(t, errors.Join(paused.db.Set([]byte{1}, nil, pebble.NoSync), paused.db.Flush()))
		}
		synctest.Wait()
		tables, err := paused.Tables()
		testkit.Must(t, errors.Join(err, paused.Close()))
		testkit.Equal(t, "the tables while paused", len(tables), flushes)

		full := errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".dbtmp") { // the last write of an Open
				return syscall.ENOSPC
			}
			return nil
		}))
		if _, err := Open(full, dir, logger, alarms); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("opening on a full disk gave %v", err)
		}
		synctest.Wait()

		d, err := Open(files, dir, logger, alarms)
		testkit.Must(t, err)
		defer d.Close()
		synctest.Wait()
		if tables, err := d.Tables(); len(tables) != 1 {
			t.Errorf("%d flushes of one key are still in the tables %v: %v", flushes, tables, err)
		}
	})
}
