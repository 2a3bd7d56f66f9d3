package cluster

import (
	"bytes"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestANodeOnOtherFilesLeavesTheRealDiskAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := &rig{t: t, base: base}
		place := t.TempDir()
		n := r.add("n1", func(c *Config) { c.Dir, c.Secret = place, nil })
		r.write(n, 1, 0)
		testkit.Must(t, n.group.Snapshot())
		r.await(func() error { return unless(n.Integrity().Scrubs > 0, "it has not scrubbed") })
		n = r.start(r.kill(n))
		testkit.Equal(t, "commands after a restart", r.agree().Total, 1)
		if found, err := os.ReadDir(place); err != nil || len(found) > 0 || n.Integrity().Repairs > 0 {
			t.Errorf("the real directory holds %v (%v), and the node is %+v", found, err, n.Integrity())
		}
	})
}

func TestALogThatCannotBeKeptOnItsFilesIsRefusedAndIsNoDamage(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := &rig{t: t, base: base}
		refused := func(config Config, want string) {
			t.Helper()
			if _, err := r.try(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "damaged") {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		config := r.configFor("n1")
		config.LogStore = raftlog.Bolt
		refused(config, "needs the machine's own file system")

		r.base.Files = nil
		wrapped := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(errorfs.Op) error { return nil }))
		config = r.kill(r.add("n1"))
		config.Files = wrapped
		refused(config, "opens on no other")
		config = r.kill(r.add("n1", func(c *Config) { c.Files = wrapped }))
		config.Files = vfs.Default
		refused(config, "does not open on the machine's own")
	})
}

func TestAPowerCutOnEveryNodeLosesNothingThatWasConfirmed(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		random, disks := rand.New(rand.NewPCG(1, 1)), vfs.NewCrashableMem()
		base.Files, base.retention = slow(disks), tight
		r := newRig(t, 3, base)
		for _, kept := range []int{0, 0, 100} { // of what was not synced
			load := r.load(r.nodes...)
			time.Sleep(300*time.Millisecond + time.Duration(random.Int64N(int64(10*time.Millisecond))))
			load.stop()
			load.writers.Wait()
			synctest.Wait() // so that no operation on the files is half done
			disks = disks.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random})
			r.base.Files = slow(disks)
			for _, config := range r.killAll() {
				config.Files, config.Examiner = r.base.Files, tallyFiles{r.files()}
				if r.start(config).Sidelined() {
					t.Fatalf("%s took the power cut for damage", config.Name)
				}
			}
			r.awaitReady()
			load.finish()
		}
	})
}

// In fake time this also shows that nobody waits for the disk on a mutex: the clock would stand still.
func TestALeaderWhoseDiskHangsIsReplacedAndComesBack(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		var hung atomic.Pointer[string]
		base.retention, base.Files = tight, errorfs.Wrap(base.Files, errorfs.InjectorFunc(func(op errorfs.Op) error {
			for dir := hung.Load(); dir != nil && strings.HasPrefix(op.Path, *dir); dir = hung.Load() {
				time.Sleep(100 * time.Millisecond)
			}
			return nil
		}))
		r := newRig(t, 3, base)
		leader, other := r.leader(), r.followers()[0]
		t.Cleanup(func() { hung.Store(nil) })
		hung.Store(&leader.given.Dir)
		r.write(other, 10, 0)
		testkit.Equal(t, "the old leader's condition", leader.Integrity().Condition, Stalled)
		hung.Store(nil)
		r.awaitRoles(3, 0)
		testkit.Equal(t, "commands", r.agree().Total, 10)
	})
}

func TestNoGoroutineOfANodeOutlastsIt(t *testing.T) {
	for name, stop := range map[string]func(*Host){"Kill": (*Host).Kill, "Close": func(h *Host) { _ = h.Close() }} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, base Config) {
				r := newRig(t, 3, base)
				load := r.load(r.nodes...)
				time.Sleep(100 * time.Millisecond)
				if running := nodeGoroutines(); len(running) == 0 {
					t.Fatal("no goroutine of a running node was recognised")
				}
				load.stop()
				load.writers.Wait()
				for _, n := range r.nodes {
					stop(n.Host)
				}
				synctest.Wait()
				for _, stack := range nodeGoroutines() {
					t.Errorf("still running: %s", stack)
				}
			})
		})
	}
}

// nodeGoroutines returns the stacks, in the caller's bubble, that run through a package under this one.
func nodeGoroutines() (stacks [][]byte) {
	all := make([]byte, 16<<20)
	all = all[:runtime.Stack(all, true)] // the caller's comes first
	bubble := regexp.MustCompile(`synctest bubble \d+\b`).Find(all)
	inBubble := regexp.MustCompile(string(bubble) + `\b`)
	for stack := range bytes.SplitSeq(all, []byte("\n\n")) {
		if inBubble.Match(stack) && bytes.Contains(stack, []byte("\ngithub.com/sluicemq/sluice/cluster/")) {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}
