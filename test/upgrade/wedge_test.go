//go:build upgrade

package upgrade

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

var (
	full       = flag.Bool("full", false, "wedge the release at sizes at which it stops for good; takes many minutes and 8 GiB")
	keepWedged = flag.String("keep-wedged", "", "copy each wedged cluster's files into this `directory`")
)

func size(small, whole int) int {
	if *full {
		return whole
	}
	return small
}

// wedge is a cluster of the release, which a test stops by legal means.
type wedge struct {
	*proc.Cluster
	t       *testing.T
	program string
	// diedAppending says that the release stopped under load, so that it may have written a part of an append.
	diedAppending bool
}

type holding struct {
	Name                    string
	Ready, Delayed, Unacked int
}

// startWedge starts only one node at full size, where each would need gigabytes and a processor.
func startWedge(t *testing.T) *wedge {
	w := &wedge{Cluster: proc.New(t, size(3, 1)), t: t, program: releasedBinary(t)}
	for _, n := range w.Nodes {
		n.Program = w.program
	}
	w.Start()
	return w
}

func (w *wedge) released(args ...string) {
	w.t.Helper()
	command := w.Command(args...)
	command.Program = w.program
	command.Output(w.t)
}

func (w *wedge) dial() *client.Client {
	w.t.Helper()
	c, err := client.Dial(w.t.Context(), w.Servers(), client.GiveUpAfter(w.patience()))
	testkit.Must(w.t, err)
	w.t.Cleanup(func() { c.Close() })
	return c
}

func (w *wedge) patience() time.Duration { return time.Duration(size(1, 15)) * testkit.Patience }

func ack(context.Context, *client.Message) error { return nil }

// awaitStall returns while every node is inside one long entry.
func (w *wedge) awaitStall() {
	w.t.Helper()
	var silent errgroup.Group
	for _, n := range w.Nodes {
		silent.Go(func() error {
			return testkit.Poll(testkit.Patience, func() error {
				if n.Answers("/v1/usage", time.Duration(size(500, 15_000))*time.Millisecond) {
					return fmt.Errorf("%s still answers", n.Name)
				}
				return nil
			})
		})
	}
	testkit.Must(w.t, silent.Wait())
}

// awaitExits requires that a majority stops with these words, and again after a restart. The last
// node may never learn that the entry is committed.
func (w *wedge) awaitExits(words string) {
	w.t.Helper()
	for run := range 2 {
		for _, n := range w.Nodes {
			if run > 0 {
				n.Start()
			}
		}
		testkit.Must(w.t, testkit.Poll(w.patience(), func() error {
			stopped := 0
			for _, n := range w.Nodes {
				if !n.Running() && strings.Contains(n.Stderr(), words) {
					stopped++
				}
			}
			if stopped <= len(w.Nodes)/2 {
				return fmt.Errorf("%d nodes have stopped with %q", stopped, words)
			}
			return nil
		}))
		w.Kill()
	}
}

// upgrade kills the release, and requires that today's binary serves on its files.
func (w *wedge) upgrade() {
	w.t.Helper()
	w.Kill()
	for _, n := range w.Nodes {
		if *keepWedged != "" {
			kept := filepath.Join(*keepWedged, w.t.Name(), n.Name)
			testkit.Must(w.t, os.CopyFS(kept, os.DirFS(n.Dir)))
			testkit.Must(w.t, os.WriteFile(kept+".log", []byte(n.Stderr()), 0o600))
		}
		n.Program = ""
		n.Start()
	}
	for _, n := range w.Nodes {
		n.WaitReadyFor(w.patience())
	}
	_, err := w.dial().Publish(w.t.Context(), "other", []byte("hello"))
	testkit.Must(w.t, err)
	w.drain("other", 1)
}

// drain requires so many different messages and no more, and that no node has taken its files for damaged.
func (w *wedge) drain(from string, messages int, options ...client.ConsumeOption) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), testkit.Patience)
	defer cancel()
	ids, queue := map[uint64]bool{}, ""
	testkit.Must(w.t, w.dial().Consume(ctx, from, func(_ context.Context, m *client.Message) error {
		ids[m.ID], queue = true, m.Queue
		return nil
	}, append(options, client.MaxMessages(messages))...))
	testkit.Equal(w.t, "the messages from "+from, len(ids), messages)
	if len(options) == 0 {
		var left holding
		testkit.Must(w.t, w.Nodes[0].Get("/v1/queues/"+queue, &left))
		testkit.Equal(w.t, "what is left", left, holding{Name: queue})
	}
	all, err := members(w.Nodes[0])
	testkit.Must(w.t, err)
	for _, m := range all {
		repairs := 0
		if w.diedAppending && strings.HasSuffix(m.LastRepair.Cause, ".wal is torn") {
			repairs = 1
		}
		testkit.Equal(w.t, "the repairs of "+m.Name, m.Repairs, repairs)
	}
}
