package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/ports"
)

const (
	earlierBackup = "earlier"
	wholeBackup   = "whole"
)

// scriptedNode gives its answers in turn, and the last one from then on.
type scriptedNode struct {
	*httptest.Server
	asked atomic.Int64
}

func newScriptedNode(t *testing.T, answers ...http.HandlerFunc) *scriptedNode {
	n := new(scriptedNode)
	n.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answers[min(int(n.asked.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(n.Close)
	return n
}

func sendWhole(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, wholeBackup) }

// sendPart sends more than a whole backup has, so that any of it that is left over shows.
func sendPart(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(4*backupChunk))
	fmt.Fprint(w, strings.Repeat("x", 2*backupChunk))
	w.(http.Flusher).Flush()
}

func sendPartAndAbort(w http.ResponseWriter, r *http.Request) {
	sendPart(w, r)
	hangUp(w, r)
}

func sendPartAndStall(w http.ResponseWriter, r *http.Request) {
	sendPart(w, r)
	<-r.Context().Done()
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func refuseWith(status int, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"message": %q}`, message)
	}
}

var (
	sayRebuilding = refuseWith(http.StatusServiceUnavailable, "this node is rebuilding")
	sayBeyondHelp = refuseWith(http.StatusInternalServerError, "the only copy is damaged")
)

func downloadFrom(nodes ...*scriptedNode) *download {
	d := newDownload(newWebAPI(nil))
	for _, n := range nodes {
		d.api.bases = append(d.api.bases, n.URL)
	}
	d.notes, d.roundPause = io.Discard, 5*time.Millisecond
	return d
}

// expectBackup requires that the download leaves one file, with that content.
func expectBackup(ctx context.Context, t *testing.T, d *download, content string) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	if err := os.WriteFile(path, []byte(earlierBackup), 0o600); err != nil {
		t.Fatal(err)
	}
	written, err := d.into(ctx, path)
	left, _ := filepath.Glob(path + "*")
	if got, _ := os.ReadFile(path); string(got) != content || len(left) != 1 {
		t.Errorf("the file has %.20q among %v, want %q alone; the error is %v", got, left, content, err)
	}
	if err == nil && written != int64(len(content)) {
		t.Errorf("it reports %d bytes, want %d", written, len(content))
	}
	return err
}

func expectWhole(t *testing.T, d *download) {
	t.Helper()
	if err := expectBackup(t.Context(), t, d, wholeBackup); err != nil {
		t.Error(err)
	}
}

func expectFailure(t *testing.T, d *download, fragments ...string) {
	t.Helper()
	err := expectBackup(t.Context(), t, d, earlierBackup)
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			t.Errorf("no %q in the error: %v", fragment, err)
		}
	}
}

func (n *scriptedNode) expectAsked(t *testing.T, times int64) {
	t.Helper()
	if got := n.asked.Load(); got != times {
		t.Errorf("the node was asked %d times, want %d", got, times)
	}
}

func TestABackupStartsAgainOnTheNextNode(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{
		"break-off": sendPartAndAbort, "stall": sendPartAndStall, "hang-up": hangUp, "503": sayRebuilding, "500": sayBeyondHelp,
	} {
		t.Run(name, func(t *testing.T) {
			first := newScriptedNode(t, failure)
			d := downloadFrom(first, newScriptedNode(t, sendWhole))
			d.stallTimeout = time.Second
			expectWhole(t, d)
			first.expectAsked(t, 1)
		})
	}
}

func TestABackupWaitsForItsOnlyNodeToRebuild(t *testing.T) {
	expectWhole(t, downloadFrom(newScriptedNode(t, sendPartAndAbort, hangUp, sayRebuilding, sayRebuilding, sendPartAndAbort, sendWhole)))
}

func TestABackupOutlastsRefusedConnections(t *testing.T) {
	n := newScriptedNode(t, sendPartAndAbort)

	// The node goes away after its first answer, and is back once a connection has been refused.
	d, dials := downloadFrom(n), 0
	back := newScriptedNode(t, sendWhole)
	addresses := []string{n.Listener.Addr().String(), ports.ForTest(t).String(), back.Listener.Addr().String()}
	d.api.client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		dials++
		return new(net.Dialer).DialContext(ctx, network, addresses[min(dials, 3)-1])
	}
	expectWhole(t, d)
}

func TestABackupGivesUpAfterThreeBreakOffs(t *testing.T) {
	first, second := newScriptedNode(t, sendPartAndAbort), newScriptedNode(t, sendPartAndAbort)
	expectFailure(t, downloadFrom(first, second), "broke off 3 times", second.Listener.Addr().String(), "damaged", "sluice cluster status")
	first.expectAsked(t, 2)
	second.expectAsked(t, 1)
}

func TestABackupWaitsForARebuildOnlySoLong(t *testing.T) {
	d := downloadFrom(newScriptedNode(t, sendPartAndAbort, sayRebuilding))
	d.rebuildWait = 500 * time.Millisecond
	expectFailure(t, d, "broke off after 512", "within 500ms", "this node is rebuilding", "sluice cluster status")
}

func TestABackupThatNeverBeganIsNotWaitedFor(t *testing.T) {
	n := newScriptedNode(t, sayRebuilding, sendWhole)
	expectFailure(t, downloadFrom(n), "this node is rebuilding")
	n.expectAsked(t, 1)
}

func TestALoneDamagedNodeIsHeardAtOnce(t *testing.T) {
	expectFailure(t, downloadFrom(newScriptedNode(t, sayBeyondHelp, sendWhole)), "the only copy is damaged")
	expectFailure(t, downloadFrom(newScriptedNode(t, sendPartAndAbort, sayRebuilding, sayBeyondHelp, sendWhole)), "the only copy is damaged")
}

func TestAFinalRefusalIsToldWhileOtherNodesAreAwaited(t *testing.T) {
	damaged := newScriptedNode(t, sendPartAndAbort, sayBeyondHelp)
	d, notes := downloadFrom(damaged, newScriptedNode(t, sayRebuilding, sayRebuilding, sayRebuilding, sendWhole)), new(strings.Builder)
	d.notes = notes
	expectWhole(t, d)
	damaged.expectAsked(t, 2)
	if !strings.Contains(notes.String(), "starting again") || !strings.Contains(notes.String(), "the only copy is damaged") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestAnAnswerWithNoLengthIsNoBackup(t *testing.T) {
	expectFailure(t, downloadFrom(newScriptedNode(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		sendWhole(w, r)
	})), "no length")
}

func TestAnInterruptEndsTheWaitForARebuild(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	d := downloadFrom(newScriptedNode(t, sendPartAndAbort))
	d.roundPause = time.Minute
	time.AfterFunc(100*time.Millisecond, interrupt)
	if err := expectBackup(ctx, t, d, earlierBackup); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
