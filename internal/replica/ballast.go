package replica

import (
	"errors"
	"log/slog"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/limits"
)

// maxBallast, or a sixth of a small disk, is room for a segment of the log and for the state to
// take in what a start replays.
const maxBallast = 64 << 20

// ballast is a file that only takes up space, so that a node whose disk has filled has some to give
// itself. It is dropped at a start and never sooner: whatever is filling the disk would take that too.
type ballast struct {
	files  disk.FS
	path   string
	logger *slog.Logger
	// tried says that the file has been laid in this run, or never can be.
	tried bool
}

func newBallast(fs vfs.FS, dir string, logger *slog.Logger) *ballast {
	return &ballast{files: disk.On(fs), path: filepath.Join(dir, "ballast"), logger: logger}
}

func ballastFor(usage vfs.DiskUsage) int64 { return min(maxBallast, int64(usage.TotalBytes/6)) }

func (b *ballast) drop(usage vfs.DiskUsage) {
	if b.files.Remove(b.path) == nil {
		b.logger.Warn("the disk is full, so this node has deleted its ballast to start; consume or purge messages, or give it more space",
			"path", b.path, "size", limits.Size(ballastFor(usage)).Approx())
	}
}

// lay makes the file if that leaves spare bytes free, and reports whether it did.
func (b *ballast) lay(usage vfs.DiskUsage, spare int64) bool {
	if b.tried || int64(usage.AvailBytes)-ballastFor(usage) < spare {
		return false
	}
	err := b.files.Allocate(b.path, ballastFor(usage))
	if b.tried = true; err != nil && !errors.Is(err, errors.ErrUnsupported) {
		b.logger.Warn("cannot make the ballast, so this node may not start again if its disk fills", "path", b.path, "error", err)
	}
	return err == nil
}
