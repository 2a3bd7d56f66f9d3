package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/watch"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestOneCopyIsSetAsideUntilTheDiskIsShort(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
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
		var copies []string
		r.eachFile(aside, func(path string, info fs.FileInfo) {
			if info.Name() == "node.json" {
				copies = append(copies, filepath.Dir(path))
			}
		})
		if !slices.Equal(copies, []string{aside}) || n.Integrity().Repairs != 2 {
			t.Fatalf("after %+v, the copies are %v", n.Integrity(), copies)
		}
		n.NoteFreeSpace(0, true)
		if _, err := r.files().Stat(aside); !errors.Is(err, fs.ErrNotExist) || r.agree().Total != 5 {
			t.Errorf("on a short disk the copy gives %v", err)
		}
	})
}

func TestDamagedNodesAreRebuiltOneAtATime(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 5, base)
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
	})
}

func TestANodeThatIsDamagedAsSoonAsItIsAdmittedKnowsThatItIsNotAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		n := r.start(r.configFor("n4"))
		for began := time.Now(); !n.dir.Identity().Admitted && time.Since(began) < time.Minute; {
			time.Sleep(10 * time.Microsecond)
		}
		if identity := n.dir.Identity(); !identity.Admitted || n.Lone() {
			t.Errorf("it takes itself for a lone node: %+v", identity)
		}
	})
}

func TestARemovedNodeDoesNotComeBackByBeingDamaged(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		config := r.kill(r.followers()[0])
		testkit.Must(t, r.leader().group.Remove(t.Context(), config.Name))
		config.Damage = "the test says so"
		if err := r.awaitFailure(r.start(config)); !errors.Is(err, ErrRemoved) {
			t.Errorf("it stopped with %v", err)
		}
	})
}

// A node of format 1 answers no question about digests.
func TestANodeThatGivesNoDigestsRaisesNoAlarm(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		silent, sound := r.nodes[0], r.nodes[2]
		// A node asks another for what follows the last entry that it has compared with it.
		askedFrom := func(n *testNode, answer peer.Handler) *atomic.Uint64 {
			from := new(atomic.Uint64)
			n.mesh.Topics.Handle(mesh.TopicDigests, func(ctx context.Context, text []byte) ([]byte, error) {
				var request struct{ From uint64 }
				if json.Unmarshal(text, &request) == nil && request.From > 0 {
					from.Store(request.From)
				}
				return answer(ctx, text)
			})
			return from
		}
		fromSilent := askedFrom(silent, func(context.Context, []byte) ([]byte, error) { return nil, errors.ErrUnsupported })
		fromSound := askedFrom(sound, (&watch.Comparison{Digests: sound.group.Digests(), Health: sound.health}).Answer)
		before := r.agree().Position.Index
		r.write(r.nodes[1], 5, 0)
		last := r.agree().Position.Index
		time.Sleep(10 * time.Second) // more than a dispute takes
		if fromSilent.Load() > before+1 || fromSound.Load() != last+1 {
			t.Errorf("of %d entries, the silent node is asked from %d and the sound one from %d", last, fromSilent.Load(), fromSound.Load())
		}
		for _, n := range r.nodes {
			testkit.Equal(t, n.given.Name+"'s condition", n.Integrity().Condition, Sound)
		}
	})
}
