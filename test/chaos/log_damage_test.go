//go:build faults

package chaos

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestADamagedLogAndALaggingNodeCannotOutvoteWhatWasConfirmed(t *testing.T) {
	t.Parallel()
	remove := func(pattern string) func(*rig, *proc.Node) {
		return func(r *rig, n *proc.Node) {
			paths, _ := filepath.Glob(filepath.Join(n.Dir, pattern))
			testkit.Must(r.t, os.RemoveAll(paths[0]))
		}
	}
	for name, damage := range map[string]func(*rig, *proc.Node){
		"a frame header flipped": func(r *rig, n *proc.Node) { r.alter(n, segments, flipAFrameHeader) },
		"cut in half":            func(r *rig, n *proc.Node) { r.alter(n, segments, cutInHalf) },
		"the segment deleted":    remove(segments),
		"the directory deleted":  remove("raft"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{})
			n1, n2, n3 := r.members[0], r.members[1], r.members[2]
			n3.Kill()
			r.publishEach(r.others(n3), 100)
			r.cluster.Kill()
			damage(r, n2)
			before := fingerprint(t, n2.Dir)

			r.start(n2, n3)
			r.awaitLogged(n2, "`sluice cluster recover`") // by when they could have elected
			if status := r.awaitCondition(n2, cluster.Damaged); fingerprint(t, n2.Dir) != before || n3.Get("/readyz", new(any)) == nil {
				t.Fatalf("without a healthy majority, files were changed or a leader was elected: %+v", status)
			}
			if err := n2.Get("/v1/queues", new(any)); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Errorf("a node without its data answered for its queues with %v", err)
			}
			if metrics := scrape(r, n2); !strings.Contains(metrics, `sluice_node_condition{condition="damaged"} 1`) {
				t.Errorf("its metrics are:\n%s", metrics)
			}
			r.start(n1)
			r.awaitRepair(n2, n2.Dir)
			r.expectBodies("jobs", 100, marked)
		})
	}
}

// tearTheLastAppend wipes out its second half, as if that had not reached the disk.
func tearTheLastAppend(segment []byte) []byte {
	starts := frames(segment)
	clear(segment[(starts[len(starts)-3]+starts[len(starts)-1])/2:])
	return segment
}

// tearTheLastCommit breaks the newer of Bolt's two meta pages.
func tearTheLastCommit(file []byte) []byte {
	const transaction = 64
	newer := slices.MaxFunc([][]byte{file, file[os.Getpagesize():]}, func(a, b []byte) int {
		first, second := slices.Clone(a[transaction:transaction+8]), slices.Clone(b[transaction:transaction+8])
		slices.Reverse(first)
		slices.Reverse(second)
		return bytes.Compare(first, second)
	})
	clear(newer[transaction:][:16])
	return file
}

func TestATornEndOnEveryNodeNeedsNoOperator(t *testing.T) {
	t.Parallel()
	for store, tear := range map[string]func(*rig, *proc.Node){
		"wal":  func(r *rig, n *proc.Node) { r.alter(n, segments, tearTheLastAppend) },
		"bolt": func(r *rig, n *proc.Node) { r.alter(n, "raft/raft.db", tearTheLastCommit) },
	} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, faults.Plan{}, "--log-store", store)
			r.publishEach(r.members, 50)
			r.logBallast(r.members[0], 100) // the append that is torn
			r.cluster.Kill()
			for _, n := range r.members {
				tear(r, n)
			}

			r.start(r.members[:2]...)
			for _, n := range r.members[:2] {
				r.awaitCondition(n, cluster.Unsure)
				r.await(n, "scrubbed", func(m cluster.Member) bool { return m.Scrubs > 0 }) // by when they could have elected
			}
			if elected := r.members[0].Get("/readyz", new(any)) == nil; elected {
				t.Fatal("two unsure nodes elected a leader without hearing the third")
			}
			r.start(r.members[2])
			r.expectBodies("jobs", 50, marked)
			if repairs, rebuilt := r.repairs(), r.logged("aside"); repairs != 3 || rebuilt > 0 {
				t.Errorf("%d repairs, of which %d were rebuilds", repairs, rebuilt)
			}
		})
	}
}

func TestALoneNodeDropsATornLastAppend(t *testing.T) {
	t.Parallel()
	r, n := startLone(t, "")
	r.publishEach(r.members, 20)
	r.logBallast(n, 100)
	n.Kill()
	r.alter(n, segments, tearTheLastAppend)
	r.start(n)
	r.awaitRepair(n, "lost its end")
	r.expectBodies("jobs", 20, marked)
}

func TestALoneNodeRefusesWorseAndSaysWhatCanBeSaved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage      func([]byte) []byte
		advice      string
		least, most int64
	}{
		"a frame header flipped": {flipAFrameHeader, "entries that it is known to have stored can be saved", 200, 200},
		"a body flipped":         {flipMarked, "after them cannot", 90, 110},
		"cut in half":            {cutInHalf, "after them cannot", 90, 110},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, n := startLone(t, "")
			r.publishEach(r.members, 200)
			n.Kill()
			r.alter(n, segments, c.damage)
			before := fingerprint(t, n.Dir)
			r.start(n)
			expectRefusal(t, n.Process, "is damaged", c.advice, "sluice cluster recover --data "+n.Dir)
			if fingerprint(t, n.Dir) != before {
				t.Error("it changed its files")
			}

			n.Sluice("cluster", "recover", "--force", "--data", n.Dir)
			r.start(n)
			r.audit()
			if saved := r.queue("jobs").Ready; saved < c.least || saved > c.most {
				t.Errorf("%d messages were saved, want %d to %d", saved, c.least, c.most)
			}
		})
	}
}

func TestAFailedWriteOfTheTermIsHandledAsOtherDamage(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{})
	r.publishEach(r.members, 10)
	victim := r.others(r.cluster.Leader())[0]
	r.inject(func(p *faults.Plan) { p.BrokenBolts = []string{victim.Name} })
	// The next term is its first write to that file.
	transfer(r, r.others(victim)[0], 0)
	r.awaitLogged(victim, "cannot write the term and vote")
	r.mend()
	r.await(victim, "repaired", func(m cluster.Member) bool { return m.Healthy && m.Repairs > 0 })
	r.expectBodies("jobs", 10, marked)
	if r.logged("panic") > 0 {
		t.Errorf("it panicked:\n%s", victim.Stderr())
	}
}

func scrape(r *rig, n *proc.Node) string {
	response, err := http.Get(n.URL() + "/metrics")
	testkit.Must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(r.t, err)
	return string(text)
}
