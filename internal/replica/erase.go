package replica

import (
	"context"
	"errors"
	"time"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/periodic"
)

// What is purged is to be gone from the files within 10 minutes. At worst a purge waits for erasePatience,
// which an earlier one used up, and for eraseRest. That leaves 3 minutes to rewrite the tables.
const (
	eraseCheck = time.Second
	// eraseDelay gathers a run of purges into one erasure. It also follows one that failed.
	eraseDelay = 10 * time.Second
	// eraseRest lies between two erasures, and so bounds their cost however often purges come.
	eraseRest = time.Minute
	// erasePatience is how long after a purge the old files are kept for a follower or a backup.
	erasePatience = 6 * time.Minute
	// erasePoll is the pause while Pebble deletes files.
	erasePoll = 50 * time.Millisecond
)

var (
	errReplaced      = errors.New("the state was closed or replaced meanwhile")
	errNoRoomToErase = errors.New("the disk has no room to begin a segment of the log; consume or purge messages, or give it more space")
)

// Erasure is how far this node has come in ridding its files of purged messages.
type Erasure struct {
	// Purged is the last entry in which a purge or a deletion freed messages, or 0.
	Purged uint64
	// Erased is the last such entry whose messages are gone from this node's files.
	Erased uint64
}

// Pending reports whether the files may still hold purged messages.
func (e Erasure) Pending() bool { return e.Erased < e.Purged }

// Erasure takes the lock.
func (r *Replica) Erasure() Erasure {
	r.Lock()
	defer r.Unlock()
	return Erasure{Purged: r.State().Erased(), Erased: r.host.Erased()}
}

// eraser decides when to erase.
type eraser struct {
	replica *Replica
	// noticed is no later than the first purge that has yet to be erased. It is zero if there is none.
	noticed time.Time
	// rested is when the next erasure may begin.
	rested time.Time
}

func (e *eraser) check(ctx context.Context) {
	r, began := e.replica, time.Now()
	erasure := r.Erasure()
	if !erasure.Pending() {
		e.noticed = time.Time{}
		return
	}
	if e.noticed.IsZero() {
		e.noticed = began
	}
	if began.Sub(e.noticed) < eraseDelay || began.Before(e.rested) || r.host.Ready() != nil {
		return
	}
	kept, err := e.erase(ctx, erasure.Purged)
	if err != nil {
		if e.rested = time.Now().Add(eraseDelay); ctx.Err() == nil {
			r.logger.Warn("cannot erase purged messages from this node's files; will try again", "through_entry", erasure.Purged, "error", err)
		}
		return
	}
	r.logger.Info("erased purged messages from this node's files", "through_entry", erasure.Purged, "after", time.Since(e.noticed).Round(time.Second))
	if kept != "" {
		r.logger.Warn("files that were set aside may still hold purged messages; they may also be the only copy of others, "+
			"so delete them yourself once you can do without them", "path", kept)
	}
	e.noticed, e.rested = began, time.Now().Add(eraseRest)
}

// erase ends the log's segment early, and a node stops if there is no room for the next.
func (e *eraser) erase(ctx context.Context, through uint64) (kept string, _ error) {
	r := e.replica
	if lacksSpare(r.files.fs, r.files.dir) {
		return "", errNoRoomToErase
	}
	return r.host.Erase(ctx, through, e.noticed.Add(erasePatience), r.eraseState)
}

// eraseState gives the disk back between steps, so that a snapshot that arrives need not wait for them all.
func (r *Replica) eraseState(ctx context.Context) error {
	if err := r.writeBackBetweenEntries(); err != nil {
		return err
	}
	var erasure *store.Erasure
	var err error = errStopped
	r.files.disk.use(func(disk *store.Disk) { erasure, err = disk.BeginErasure() })
	if err != nil {
		return err
	}
	stopped := periodic.Until(ctx, erasePoll, func() bool {
		progress := store.Working
		for progress == store.Working && err == nil {
			err = errReplaced
			r.files.disk.use(func(disk *store.Disk) {
				if erasure.Of(disk) {
					progress, err = erasure.Step(ctx)
				}
			})
		}
		return progress == store.Erased || err != nil
	})
	if err := errors.Join(err, stopped); err != nil {
		return err
	}
	return r.files.dropAuditCopy(ctx)
}
