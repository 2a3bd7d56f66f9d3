package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sluicemq/sluice/internal/testkit"
)

// usedDisk is on its second run, and has flushed and compacted in each.
func usedDisk(t *testing.T, files vfs.FS) (d *Disk) {
	dir := t.TempDir()
	for run := range 2 {
		var err error
		d, err = Open(files, dir, slog.New(slog.DiscardHandler), Alarms{Halt: func(err error) { panic(err) }})
		testkit.Must(t, err)
		testkit.Must(t, d.db.Set([]byte{1, byte(run)}, nil, pebble.NoSync))
		if testkit.Must(t, d.Compact(t.Context())); run == 0 {
			testkit.Must(t, d.Close())
		}
	}
	t.Cleanup(func() { d.Close() })
	return d
}

func TestUpkeepNoticesDamageToEveryFileThatIsNoTable(t *testing.T) {
	flipEnd := func(path string) error {
		content, _ := os.ReadFile(path)
		content[len(content)-2] ^= 1
		return os.WriteFile(path, content, 0o600)
	}
	empty := func(path string) error { return os.Truncate(path, 0) }
	for pattern, harms := range map[string][]func(string) error{
		"MANIFEST-*": {flipEnd, empty, os.Remove}, "OPTIONS-*": {flipEnd, empty, os.Remove},
		"*.log": {os.Remove}, "marker.format-version.*": {os.Remove}, "marker.manifest.*": {os.Remove},
	} {
		for i, harm := range harms {
			d := usedDisk(t, vfs.Default)
			testkit.Must(t, d.VerifyUpkeep())
			paths, _ := filepath.Glob(filepath.Join(d.dir, pattern))
			if testkit.Must(t, harm(paths[len(paths)-1])); d.VerifyUpkeep() == nil {
				t.Errorf("harm %d to %s went unnoticed", i, pattern)
			}
		}
	}
}

func TestLayoutIsNeverBehindTheManifest(t *testing.T) {
	var armed atomic.Bool
	syncing, resume := make(chan struct{}), make(chan struct{})
	d := usedDisk(t, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync && strings.Contains(op.Path, "MANIFEST") && armed.Swap(false) {
			close(syncing)
			<-resume
		}
		return nil
	})))
	before := d.Layout()
	armed.Store(true)
	testkit.Must(t, d.db.Set([]byte{2}, nil, pebble.NoSync))
	_, err := d.db.AsyncFlush()
	testkit.Must(t, err)
	<-syncing
	after := make(chan string)
	go func() { after <- d.Layout() }()
	if d.VerifyUpkeep() == nil {
		t.Error("the manifest should be ahead of the open state")
	}
	if close(resume); <-after == before {
		t.Error("a flush that was in the manifest left the layout as it was, so it would pass for damage")
	}
}
