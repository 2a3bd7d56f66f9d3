package raftlog

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
	"github.com/hashicorp/raft-wal/segment"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

// segmentBytes is the unit in which raft-wal takes and returns disk space.
const segmentBytes = 16 << 20

func segmentSize() int {
	if faults.TinyLog() {
		return 32 << 10
	}
	return segmentBytes
}

func walDir(dir string) string { return filepath.Join(dir, "wal") }

// walLog keeps the log in raft-wal. That holds a mutex across each write, so its writers queue here
// instead, where testing/synctest can see them wait.
type walLog struct {
	*wal.WAL
	list     *segmentList
	writing  wait.Slot
	rotation rotation
}

func openWAL(config Config) (*walLog, error) {
	dir, log := walDir(config.Dir), new(walLog)
	log.list = &segmentList{config: config, rotation: &log.rotation}
	err := config.Files.MkdirAll(dir)
	if err == nil {
		err = syncFiles(config.Files, dir)
	}
	if err == nil {
		err = clearTear(config.Files, dir, log.list)
	}
	files := segment.NewFiler(dir, endedFiles{faults.LogFiles(config.Node, segmentFS(config.Files)), config.Disk})
	if err == nil {
		err = mendLastSegment(dir, log.list, files)
	}
	if err == nil {
		log.WAL, err = wal.Open(dir, wal.WithMetaStore(log.list), wal.WithSegmentFiler(leanFiler{files, &log.rotation, &config}),
			wal.WithSegmentSize(segmentSize()), wal.WithLogger(config.Logger))
	}
	if err != nil {
		return nil, errors.Join(err, log.list.Close())
	}
	if err := errors.Join(log.dropTrimmed(), config.Files.Sync(dir)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

// dropTrimmed empties a log that was torn back past its first entry. What is left of its segment had been
// trimmed, yet raft-wal would append only right after that, and would take those entries for trimmed too.
func (l *walLog) dropTrimmed() error {
	first, err := l.FirstIndex()
	if err != nil {
		return err
	}
	last, err := l.LastIndex()
	if err != nil || first <= last {
		return err
	}
	return l.DeleteRange(last, first)
}

func (l *walLog) write(operation func() error) error {
	l.writing.Acquire()
	defer l.writing.Release()
	l.rotation.await()
	return operation()
}

func (l *walLog) StoreLogs(entries []*raft.Log) error {
	return l.write(func() error { return l.WAL.StoreLogs(entries) })
}

func (l *walLog) DeleteRange(from, through uint64) error {
	return l.write(func() error { return l.WAL.DeleteRange(from, through) })
}

func (l *walLog) Close() error { return l.write(l.WAL.Close) }

// rotation is raft-wal's own write, which it makes in the background after an append has filled a
// segment. It lists the next segment and then creates it, and ends with either's failure.
type rotation struct {
	// wanted has the next append end its segment, full or not.
	wanted  atomic.Bool
	running atomic.Bool
	ended   wait.Signal
}

func (r *rotation) begin() { r.running.Store(true) }

func (r *rotation) end() {
	r.running.Store(false)
	r.ended.Fire()
}

func (r *rotation) await() {
	r.ended.Await(context.Background(), func() bool { return !r.running.Load() })
}

// syncFiles makes the files in dir durable. A process that was killed between a write and
// its sync left data that can be read, and so would be acknowledged, but that a power cut loses.
func syncFiles(files disk.FS, dir string) error {
	names, err := files.List(dir)
	for _, name := range names {
		err = errors.Join(err, files.Sync(filepath.Join(dir, name)))
	}
	return err
}
