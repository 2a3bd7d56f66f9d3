//go:build faults

package chaos

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// marked is a body to look for on disk. A few hundred make a table too large for its snapshot to keep a checksum of.
var marked = []byte("a run of bytes to look for on disk" + strings.Repeat(".", 1000))

// publishEach makes each message an append of its own.
func (r *rig) publishEach(nodes []*proc.Node, count int) {
	r.t.Helper()
	c := r.dial(nodes)
	for range count {
		_, err := c.Publish(r.t.Context(), "jobs", marked)
		testkit.Must(r.t, err)
	}
	testkit.Must(r.t, c.Close())
}

// alter changes, in place, every file of a node that matches a pattern.
func (r *rig) alter(n *proc.Node, pattern string, change func([]byte) []byte) {
	r.t.Helper()
	paths, err := filepath.Glob(filepath.Join(n.Dir, pattern))
	if testkit.Must(r.t, err); len(paths) == 0 {
		r.t.Fatalf("%s has no %s", n.Name, pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		testkit.Must(r.t, err)
		data = change(data)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		testkit.Must(r.t, err)
		_, err = file.Write(data)
		testkit.Must(r.t, err)
		testkit.Must(r.t, file.Truncate(int64(len(data))))
		testkit.Must(r.t, file.Close())
	}
}

const segments = "raft/wal/*.wal"

// frames lists where the frames of a log segment start, and last where they end.
func frames(segment []byte) (starts []int) {
	const entry, commit = 1, 3
	for at := 32; ; at += 8 {
		switch starts = append(starts, at); segment[at] {
		case entry:
			at += int(binary.LittleEndian.Uint32(segment[at+4:])+7) &^ 7
		case commit:
		default:
			return starts
		}
	}
}

func flipAFrameHeader(segment []byte) []byte {
	starts := frames(segment)
	segment[starts[len(starts)/2]] ^= 0x40
	return segment
}

func cutInHalf(segment []byte) []byte { return segment[:slices.Max(frames(segment))/2] }

// flipMarked flips a bit in the middle one of the marked bodies, if there are any.
func flipMarked(data []byte) []byte {
	if first := bytes.Index(data, marked); first >= 0 {
		middle := (first + bytes.LastIndex(data, marked)) / 2
		data[middle+bytes.Index(data[middle:], marked)] ^= 1
	}
	return data
}

// fingerprint changes with any file in a directory.
func fingerprint(t testing.TB, dir string) string {
	t.Helper()
	sum := sha256.New()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		info, statErr := entry.Info()
		if err = errors.Join(err, statErr); err == nil {
			fmt.Fprintf(sum, "%s %v %x\n", path, info.ModTime(), sha256.Sum256(content))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// await waits until a node's own status shows it as wanted.
func (r *rig) await(n *proc.Node, what string, wanted func(cluster.Member) bool) (member cluster.Member) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		var status cluster.Status
		err := n.Get("/v1/cluster", &status)
		if i := slices.IndexFunc(status.Nodes, func(m cluster.Member) bool { return m.Name == n.Name && wanted(m) }); i >= 0 {
			member = status.Nodes[i]
			return nil
		}
		return fmt.Errorf("%s is not %s: %+v (%v)", n.Name, what, status, err) //nolint:errorlint // it may be nil
	})
	return member
}

func (r *rig) awaitCondition(n *proc.Node, condition cluster.Condition) cluster.Member {
	r.t.Helper()
	return r.await(n, string(condition), func(m cluster.Member) bool { return m.Condition == condition })
}

// awaitRepair waits until a node is sound again after one repair, whose cause has the given words.
func (r *rig) awaitRepair(n *proc.Node, cause string) {
	r.t.Helper()
	member := r.await(n, "repaired", func(m cluster.Member) bool { return m.Healthy && m.Repairs > 0 })
	if member.Repairs != 1 || !strings.Contains(member.LastRepair.Cause, cause) {
		r.t.Errorf("%s had %d repairs, the last because %s; want one, for %q", n.Name, member.Repairs, member.LastRepair.Cause, cause)
	}
}

func (r *rig) awaitLogged(n *proc.Node, text string) {
	r.t.Helper()
	testkit.Until(r.t, fmt.Sprintf("%s logs %q", n.Name, text), func() bool { return strings.Contains(n.Stderr(), text) })
}

func (r *rig) repairs() (count uint32) {
	for _, member := range r.status().Nodes {
		count += member.Repairs
	}
	return count
}

// expectRefusal waits for a process to fail with the given words.
func expectRefusal(t testing.TB, p *proc.Process, words ...string) {
	t.Helper()
	if result := p.Wait(); result.Status != 1 || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(result.Stderr, w) }) {
		t.Fatalf("exit status %d, want 1 and %q in:\n%s", result.Status, words, result.Stderr)
	}
}

// startLone is a rig of one node, on the given directory if it is not empty.
func startLone(t testing.TB, dir string) (*rig, *proc.Node) {
	r := &rig{t: t, cluster: proc.New(t, 1)}
	r.members = r.cluster.Nodes
	if dir != "" {
		r.members[0].Dir = dir
	}
	r.start(r.members...)
	r.settle()
	return r, r.members[0]
}
