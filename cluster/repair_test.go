package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/cluster/datadir"
)

func TestOneCopyIsSetAsideUntilTheDiskIsShort(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	r.write(r.nodes[0], 5, 0)
	n := r.followers()[0]
	aside := filepath.Join(n.given.Dir, datadir.SetAside)
	for range 2 {
		config := r.kill(n)
		config.Damage = "the test says so"
		n = r.rebuild(config)
		r.awaitRoles(3, 0)
	}
	n.NoteFreeSpace(1<<30, false)
	if nested, _ := filepath.Glob(filepath.Join(aside, "*", "node.json")); !datadir.Exists(aside) || len(nested) > 0 || n.Integrity().Repairs != 2 {
		t.Fatalf("after %+v, the copies are %v", n.Integrity(), nested)
	}
	n.NoteFreeSpace(0, true)
	if _, err := os.Stat(aside); !errors.Is(err, os.ErrNotExist) || r.agree().Total != 5 {
		t.Errorf("on a short disk the copy gives %v", err)
	}
}

func TestDamagedNodesAreRebuiltOneAtATime(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5, Config{})
	r.write(r.nodes[0], 5, 0)
	first, second := r.nodes[1], r.nodes[3]
	for _, n := range []*testNode{second, first} {
		n.ReportDamage(errors.New("the test says so"))
	}
	r.forget(first)
	r.await(func() error {
		return unless(strings.Contains(second.Integrity().Detail, "waits for n2"), "n4 is %+v", second.Integrity())
	})
	r.forget(second)
	for _, n := range []*testNode{first, second} {
		config := n.given
		config.Damage = r.awaitFailure(n).Error()
		r.rebuild(config)
	}
	r.awaitRoles(5, 0)
	if total := r.agree().Total; total != 5 {
		t.Errorf("%d commands, want 5", total)
	}
}

func TestARemovedNodeDoesNotComeBackByBeingDamaged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	config := r.kill(r.followers()[0])
	r.must(r.leader().Remove(t.Context(), config.Name))
	config.Damage = "the test says so"
	if err := r.awaitFailure(r.start(config)); !errors.Is(err, ErrRemoved) {
		t.Errorf("it stopped with %v", err)
	}
}

// A node of format 1 answers no question about digests.
func TestANodeThatGivesNoDigestsRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	r := newRig(t, 3, Config{})
	r.nodes[0].topics.Handle(topicDigests, r.nodes[0].answerPledge) // which refuses
	r.write(r.nodes[1], 5, 0)
	r.agree()
	c := comparison{Host: r.nodes[1].Host, compared: map[string]uint64{}}
	if c.look(); c.suspect != nil || c.compared[r.nodes[0].id] != 0 || c.compared[r.nodes[2].id] == 0 {
		t.Errorf("it suspects %+v, having compared %v", c.suspect, c.compared)
	}
}
