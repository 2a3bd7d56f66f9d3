package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's memory is cacheBytes in all: the memtables are charged to the cache.
const (
	cacheBytes       = 32 << 20
	memTableBytes    = 4 << 20
	maxMemTables     = 5
	fileBytes        = 16 << 20
	baseLevelBytes   = 256 << 20
	complaintEvery   = 10 * time.Second
	bloomBitsPerKey  = 10
	damagePause      = 100 * time.Millisecond
	rangeDeleteFlush = 2 * time.Second
	// maxUncompacted flushes stop all writes. It is high because a disk with no room to compact must
	// still take the acks that will make some.
	maxUncompacted = 1000
	// manifestBytes bounds the history of files that each checkpoint copies, and replays when opened.
	manifestBytes = 64 << 10
)

// Disk is one Pebble directory. Its methods are safe beside a Store's.
type Disk struct {
	db        *pebble.DB
	fs        vfs.FS
	dir       string
	logger    *slog.Logger
	alarms    Alarms
	scheduler *scheduler
	// writer has a token while records are written, so that one can be read and written again in one step.
	writer chan struct{}
	// fixtures holds, by name, the files that must stay as Open left them.
	fixtures map[string][]byte
	// complained is when a background error was last logged; a full disk gives thousands a second.
	complained atomic.Int64
	// compactionErr is how the latest compaction ended.
	compactionErr atomic.Pointer[error]
	// lastDeleted is the highest id among the bodies that were last deleted.
	lastDeleted atomic.Uint64
}

// Alarms is how a Disk reports trouble.
type Alarms struct {
	// Halt is called if the state cannot be read or written, and must not return: such a replica
	// cannot apply the next entry as the others do.
	Halt func(error)
	// Damaged is called for each block that fails its checksum. Halt follows if an entry needs
	// that block. If it is nil, Halt is called for any.
	Damaged func(error)
}

// Open opens or creates the state in dir.
func Open(fs vfs.FS, dir string, logger *slog.Logger, alarms Alarms) (*Disk, error) {
	d, err := OpenPaused(fs, dir, logger, alarms)
	if err == nil {
		d.Resume()
	}
	return d, err
}

// OpenPaused is Open, but no compaction runs until Resume.
func OpenPaused(fs vfs.FS, dir string, logger *slog.Logger, alarms Alarms) (_ *Disk, err error) {
	defer recoverInto(&err, "the state in "+dir)
	d := newDisk(fs, dir, logger, alarms)
	db, err := pebble.Open(dir, d.options())
	if err != nil {
		return nil, fmt.Errorf("opening the state in %s: %w", dir, err)
	}
	d.db = db
	if err := d.readFixtures(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the state in %s: %w", dir, err), db.Close())
	}
	return d, nil
}

// Resume lets compactions run, if they do not yet.
func (d *Disk) Resume() { d.scheduler.begin() }

func newDisk(fs vfs.FS, dir string, logger *slog.Logger, alarms Alarms) *Disk {
	return &Disk{fs: fs, dir: dir, logger: logger, alarms: alarms, scheduler: newScheduler(), writer: make(chan struct{}, 1)}
}

func (d *Disk) options() *pebble.Options {
	o := &pebble.Options{
		FS:                          d.fs,
		Logger:                      pebbleLog{d},
		DisableWAL:                  true,
		FormatMajorVersion:          pebble.FormatTableFormatV6,
		CacheSize:                   cacheBytes,
		MemTableSize:                memTableBytes,
		MemTableStopWritesThreshold: maxMemTables,
		LBaseMaxBytes:               baseLevelBytes,
		MaxManifestFileSize:         manifestBytes,
		NumPrevManifest:             keptManifests,
		L0StopWritesThreshold:       maxUncompacted,
		FlushDelayDeleteRange:       rangeDeleteFlush,
		EventListener: &pebble.EventListener{
			BackgroundError: d.noteBackgroundError,
			CompactionEnd:   func(info pebble.CompactionInfo) { d.compactionErr.Store(&info.Err) },
			DataCorruption:  d.noteCorruption,
			FlushEnd:        d.checkFlush,
		},
	}
	o.TargetFileSizes[0] = fileBytes
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey)
	o.Levels[0].BlockSize = 16 << 10
	// What is read is about to be deleted, so reads must not bring on compactions.
	o.Experimental.ReadSamplingMultiplier = -1
	o.Experimental.CompactionScheduler = d.scheduler
	o.Experimental.SpanPolicyFunc = d.splitFiles
	// Bodies live briefly and are often compressed already.
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	return o
}

// splitFiles ends a file where the bodies begin, and again after the last that was deleted.
// Records are rewritten all the time, and a backlog is deleted at one end as it grows at the
// other. A file that spanned two of these would drag the whole backlog into its compaction.
func (d *Disk) splitFiles(start []byte) (_ pebble.SpanPolicy, end []byte, _ error) {
	if len(start) > 1 && start[0] == byte(paddingPrefix) {
		return pebble.SpanPolicy{}, []byte{start[0], start[1] + 1}, nil
	}
	for _, end := range [][]byte{{byte(bodyPrefix)}, appendBodyKey(nil, d.lastDeleted.Load()+1)} {
		if bytes.Compare(start, end) < 0 {
			return pebble.SpanPolicy{}, end, nil
		}
	}
	return pebble.SpanPolicy{}, nil, nil
}

// commit writes a batch and closes it.
func (d *Disk) commit(batch *pebble.Batch) error {
	d.writer <- struct{}{}
	defer func() { <-d.writer }()
	return errors.Join(batch.Commit(pebble.NoSync), batch.Close())
}

// Close loses whatever no Checkpoint or Compact has flushed; the Raft log replays it.
func (d *Disk) Close() error { return d.db.Close() }

// Checkpoint makes what has been written back durable, and hard-links it into dir.
func (d *Disk) Checkpoint(dir string) error {
	if err := d.db.Flush(); err != nil {
		return fmt.Errorf("flushing the state in %s: %w", d.dir, err)
	}
	if err := d.db.Checkpoint(dir); err != nil {
		return fmt.Errorf("making a checkpoint in %s: %w", dir, err)
	}
	return nil
}

// lockless makes no lock file, which Pebble does even to read.
type lockless struct{ vfs.FS }

func (lockless) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

// Size is the space that the live files take.
func (d *Disk) Size() int64 { return d.db.Metrics().Total().TablesSize }

// Compact frees the space of deleted records, which Pebble would otherwise keep for as
// long as nothing new is written.
func (d *Disk) Compact(ctx context.Context) error {
	if err := d.db.Flush(); err != nil {
		return err
	}
	return d.db.Compact(ctx, []byte{0}, []byte{0xFF}, false)
}

// check halts on an error. Pebble treats its own failures the same way.
func (d *Disk) check(err error) {
	if err != nil {
		d.alarms.Halt(fmt.Errorf("the state in %s: %w", d.dir, err))
	}
}

// noteCorruption lets a compaction fail. Pebble then leaves those files alone for a time.
func (d *Disk) noteCorruption(info pebble.DataCorruptionInfo) {
	if d.alarms.Damaged == nil {
		d.check(info.Details)
	}
	d.alarms.Damaged(fmt.Errorf("%s: %w", info.Path, info.Details))
}

// noteBackgroundError slows Pebble's reading of statistics, which tries a damaged table again without
// pause or end. A compaction reports with Pebble's mutex held, and so must not wait.
func (d *Disk) noteBackgroundError(err error) {
	pebbleLog{d}.Errorf("background error: %s", err)
	if last := d.compactionErr.Load(); pebble.IsCorruptionError(err) && (last == nil || !errors.Is(err, *last)) {
		time.Sleep(damagePause)
	}
}

// checkFlush halts if the disk refused a flush. Pebble would try again without
// pause or end, and whoever waits for it would keep the node from serving and from stopping.
// A flush that merely had nothing to write carries an error too.
func (d *Disk) checkFlush(info pebble.FlushInfo) {
	if _, fromDisk := errors.AsType[syscall.Errno](info.Err); fromDisk {
		d.check(info.Err)
	}
}

type pebbleLog struct{ disk *Disk }

func (pebbleLog) Infof(string, ...any) {}

func (l pebbleLog) Errorf(format string, args ...any) {
	now, last := time.Now().UnixNano(), l.disk.complained.Load()
	if now-last > int64(complaintEvery) && l.disk.complained.CompareAndSwap(last, now) {
		l.disk.logger.Error("the state store reports an error", "dir", l.disk.dir, "error", fmt.Sprintf(format, args...))
	}
}

// Fatalf passes on an error as it is, since its kind decides whether it is damage.
func (l pebbleLog) Fatalf(format string, args ...any) {
	for _, arg := range args {
		if err, ok := arg.(error); ok {
			l.disk.check(err)
		}
	}
	l.disk.check(fmt.Errorf(format, args...))
}
