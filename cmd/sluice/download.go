package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	// stallTimeout is how long a download may bring nothing.
	stallTimeout = requestTimeout
	// rebuildWait is how long after a break-off the nodes are asked again. A node that finds
	// damage while it sends a backup restarts to rebuild itself, and may be the only one named.
	rebuildWait  = 2 * time.Minute
	roundPause   = time.Second
	maxBreakOffs = 3
	backupChunk  = 256 << 10
)

// download fetches a backup from the first node that can send a whole one.
type download struct {
	api *webAPI
	// notes is told why the command is taking longer.
	notes io.Writer
	// Tests scale these down.
	stallTimeout, rebuildWait, roundPause time.Duration
}

func newDownload(api *webAPI) *download {
	return &download{api: api, notes: os.Stderr, stallTimeout: stallTimeout, rebuildWait: rebuildWait, roundPause: roundPause}
}

// breakOff is a backup that began, and did not end.
type breakOff struct{ error }

// localFailure is one that no other node would mend.
type localFailure struct{ error }

// into gives path a whole backup, or leaves it as it was.
func (d *download) into(ctx context.Context, path string) (int64, error) {
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.Remove(partial.Name()) }() // it is gone already once renamed
	defer partial.Close()

	written, err := d.fromAny(ctx, partial)
	if err != nil {
		return 0, err
	}
	if err := partial.Sync(); err != nil {
		return 0, err
	}
	return written, os.Rename(partial.Name(), path)
}

// fromAny goes round the nodes once, and again only within rebuildWait of a break-off.
func (d *download) fromAny(ctx context.Context, file *os.File) (int64, error) {
	var (
		breakOffs []error
		deadline  time.Time
		// latest is why each node failed when it was last asked.
		latest = make([]error, len(d.api.bases))
	)
	for {
		for i, base := range d.api.bases {
			if latest[i] != nil && (!mayPass(latest[i]) || time.Now().After(deadline)) {
				continue
			}
			written, err := d.from(ctx, base, file)
			if _, local := errors.AsType[localFailure](err); err == nil || local {
				return written, err
			}
			if ctx.Err() != nil {
				return 0, interrupted(ctx)
			}
			latest[i] = err
			if _, broke := errors.AsType[breakOff](err); broke {
				if breakOffs = append(breakOffs, err); len(breakOffs) == maxBreakOffs {
					return 0, fmt.Errorf("the backup broke off %d times, and was not kept:\n%w\n%s", maxBreakOffs, errors.Join(breakOffs...), breakOffRemedy)
				}
				deadline = time.Now().Add(d.rebuildWait)
				d.note("%v; starting again", err)
			} else if len(breakOffs) > 0 && !mayPass(err) {
				d.note("%v", err) // the wait for the others must not hold this back
			}
		}
		if len(breakOffs) == 0 || !slices.ContainsFunc(latest, mayPass) {
			return 0, errors.Join(latest...)
		}
		if time.Until(deadline) < d.roundPause {
			return 0, fmt.Errorf("%w, and no node could send another within %v:\n%w\n%s",
				breakOffs[len(breakOffs)-1], d.rebuildWait, errors.Join(latest...), breakOffRemedy)
		}
		select {
		case <-time.After(d.roundPause):
		case <-ctx.Done():
			return 0, interrupted(ctx)
		}
	}
}

const breakOffRemedy = "A node breaks off when it finds its files damaged, stops, or loses the connection. " +
	"See `sluice cluster status` and the node's log, and name a node that is ready with --server or --url"

func interrupted(ctx context.Context) error {
	return fmt.Errorf("the backup was not kept: %w", context.Cause(ctx))
}

// mayPass reports whether err is one that a node gives on its way through a restart.
func mayPass(err error) bool {
	if refusal, answered := errors.AsType[*webRefusal](err); answered {
		return refusal.status == http.StatusServiceUnavailable
	}
	_, broke := errors.AsType[breakOff](err)
	_, unreachable := errors.AsType[*url.Error](err)
	return broke || unreachable
}

func (d *download) note(format string, args ...any) {
	fmt.Fprintln(d.notes, "sluice:", printable(fmt.Sprintf(format, args...)))
}

// from starts file afresh, as no two backups have the same bytes.
func (d *download) from(ctx context.Context, base string, file *os.File) (written int64, err error) {
	if err := file.Truncate(0); err != nil {
		return 0, localFailure{err}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(d.stallTimeout, func() { cancel(fmt.Errorf("nothing came for %v", d.stallTimeout)) })
	defer stall.Stop()
	response, err := d.api.getFrom(ctx, base, "/v1/backup")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	host := response.Request.URL.Host
	if response.ContentLength <= 0 {
		return 0, fmt.Errorf("%s: the answer has no length, and so is no backup; use --url to reach a node's HTTP port directly", host)
	}

	bar := progressBar(response.ContentLength, "backing up")
	defer func() { _ = bar.Exit() }()
	chunk := make([]byte, backupChunk)
	for written < response.ContentLength {
		stall.Reset(d.stallTimeout)
		n, readErr := response.Body.Read(chunk)
		if _, err := file.WriteAt(chunk[:n], written); err != nil {
			return 0, localFailure{fmt.Errorf("the backup was not kept: %w", err)}
		}
		_ = bar.Add(n) // it only draws
		if written += int64(n); readErr != nil && written < response.ContentLength {
			return 0, breakOff{fmt.Errorf("%s: the backup broke off after %s of %s: %w", host, size(written), size(response.ContentLength), readErr)}
		}
	}
	return written, nil
}
