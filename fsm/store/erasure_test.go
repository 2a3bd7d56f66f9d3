package store

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/internal/testkit"
)

// erasureRig writes to a Disk in memory, and searches its files.
type erasureRig struct {
	*testing.T
	disk *Disk
}

func newErasureRig(t *testing.T) erasureRig {
	d, err := Open(vfs.NewMem(), "state", slog.New(slog.DiscardHandler), Alarms{Halt: func(err error) { panic(err) }})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, d.Close()) })
	return erasureRig{t, d}
}

func laneKey(text string) []byte { return append([]byte{byte(Lanes)}, text...) }

func (r erasureRig) set(key []byte, value string) {
	testkit.Must(r, r.disk.db.Set(key, []byte(value), pebble.NoSync))
}

func (r erasureRig) delete(key []byte) { testkit.Must(r, r.disk.db.Delete(key, pebble.NoSync)) }

func (r erasureRig) flush() { testkit.Must(r, r.disk.db.Flush()) }

func (r erasureRig) holding(text string) (files []string) {
	names, err := r.disk.fs.List(r.disk.dir)
	testkit.Must(r, err)
	for _, name := range names {
		if content, _ := readFile(r.disk.fs, r.disk.fs.PathJoin(r.disk.dir, name)); bytes.Contains(content, []byte(text)) { // it may have gone
			files = append(files, name)
		}
	}
	return files
}

func (r erasureRig) expectGone(text string) {
	r.Helper()
	if files := r.holding(text); files != nil {
		r.Fatalf("%q is still in %v", text, files)
	}
}

// work takes steps for as long as there is work.
func (r erasureRig) work(e *Erasure) (progress Progress) {
	for progress == Working {
		var err error
		progress, err = e.Step(r.Context())
		testkit.Must(r, err)
	}
	return progress
}

func (r erasureRig) begin() *Erasure {
	e, err := r.disk.BeginErasure()
	testkit.Must(r, err)
	return e
}

func (r erasureRig) erase() {
	e := r.begin()
	testkit.Until(r, "all is erased", func() bool { return r.work(e) == Erased })
}

func TestErasureTakesADeletedKeyOutOfTheManifest(t *testing.T) {
	r := newErasureRig(t)
	r.set(laneKey("tenant-4711"), "")
	r.flush()
	if files := r.holding("tenant-4711"); !slices.ContainsFunc(files, func(name string) bool { return strings.HasPrefix(name, "MANIFEST") }) {
		t.Fatalf("the key is only in %v", files)
	}
	r.delete(laneKey("tenant-4711"))
	r.erase()
	r.expectGone("tenant-4711")
	testkit.Must(t, r.disk.VerifyUpkeep())
}

func TestErasureRewritesATombstoneThatWasMovedIntoTheLastLevel(t *testing.T) {
	r := newErasureRig(t)
	for i := range 100 { // or Pebble would find the tombstone worth a compaction itself
		r.set(laneKey(fmt.Sprint("live", i)), "stays")
	}
	r.delete(laneKey("tenant-4711"))
	testkit.Must(t, r.disk.Compact(t.Context()))
	if files := r.holding("tenant-4711"); !slices.ContainsFunc(files, IsTable) {
		t.Fatalf("after a compaction of everything the key is only in %v", files)
	}
	r.erase()
	r.expectGone("tenant-4711")
	testkit.Equal(t, "the restated record is there", r.disk.get(laneKey("live0"), func(value []byte) {
		testkit.Equal(t, "its value", string(value), "stays")
	}), true)
}

func TestErasureWaitsForAReaderOfTheOldTables(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		r := newErasureRig(t)
		r.set(appendBodyKey(nil, 1), "the secret")
		r.flush()
		reader := BodyReader{Disk: r.disk}
		reader.iter, _ = r.disk.db.NewIter(nil)
		r.delete(appendBodyKey(nil, 1))
		e := r.begin()
		r.work(e)
		time.Sleep(time.Minute)
		testkit.Equal(t, "the progress beside a reader", r.work(e), Waiting)
		testkit.Equal(t, "the files that hold the body", len(r.holding("the secret")), 1)
		reader.Close()
		testkit.Until(t, "all is erased", func() bool { return r.work(e) == Erased })
		r.expectGone("the secret")
	})
}

func TestErasingOneBodyRewritesOneTableOfABacklog(t *testing.T) {
	const tables, each = 200, 16
	r, filler := newErasureRig(t), strings.Repeat("x", 1<<10)
	for id := range uint64(tables * each) {
		if r.set(appendBodyKey(nil, id), fmt.Sprintf("<body %d>%s", id, filler)); id%each == each-1 {
			r.set([]byte{byte(Root)}, fmt.Sprint(id))
			r.flush()
			testkit.Must(t, r.disk.db.Compact(t.Context(), appendBodyKey(nil, id), appendBodyKey(nil, id+1), false))
		}
	}
	r.erase()
	bodyTables := func() (names []string) {
		return slices.DeleteFunc(r.holding(filler), func(name string) bool { return !IsTable(name) })
	}
	before := bodyTables()
	if len(before) < tables {
		t.Fatalf("the backlog is in only %d tables", len(before))
	}

	r.set([]byte{byte(Root)}, "purged")
	r.delete(appendBodyKey(nil, 1000))
	r.erase()
	r.expectGone("<body 1000>")
	after := bodyTables()
	testkit.Equal(t, "the tables that were rewritten", len(slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) })), 1)
}

func TestErasureLeavesNothingDeadAndAllThatLives(t *testing.T) {
	for seed := range uint64(testkit.Size(2, 6)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r, dice := newErasureRig(t), rand.New(rand.NewPCG(seed, 0))
			live, dead, nextBody := map[string]string{}, []string(nil), uint64(0)
			kill := func(key []byte) {
				if value, was := live[string(key)]; was {
					dead = append(dead, value)
					delete(live, string(key))
				}
			}
			change := func() {
				value, lane, body := fmt.Sprintf("<%016x>", dice.Uint64()), laneKey(fmt.Sprint(dice.IntN(50))), dice.Uint64N(nextBody+1)
				switch roll := dice.IntN(100); {
				case roll < 40:
					key := appendBodyKey(nil, nextBody)
					r.set(key, value)
					live[string(key)], nextBody = value, nextBody+1
				case roll < 60:
					kill(lane)
					r.set(lane, value)
					live[string(lane)] = value
				case roll < 70:
					kill(lane)
					r.delete(lane)
				case roll < 85:
					kill(appendBodyKey(nil, body))
					r.delete(appendBodyKey(nil, body))
				case roll < 88:
					for id := body; id < body+5; id++ {
						kill(appendBodyKey(nil, id))
					}
					testkit.Must(t, r.disk.db.DeleteRange(appendBodyKey(nil, body), appendBodyKey(nil, body+5), pebble.NoSync))
				case roll < 98:
					r.disk.lastDeleted.Store(body)
					r.flush()
				default:
					testkit.Must(t, r.disk.db.Compact(t.Context(), appendBodyKey(nil, body), appendBodyKey(nil, body+1), false))
				}
			}
			for range 3 {
				for range 300 {
					change()
				}
				e, covered := r.begin(), dead
				for progress := Working; progress != Erased; change() {
					var err error
					progress, err = e.Step(t.Context())
					testkit.Must(t, err)
				}
				for _, value := range covered {
					r.expectGone(value)
				}
			}
			stored := map[string]string{}
			r.disk.scan(nil, nil, func(key, value []byte) bool {
				stored[string(key)] = string(value)
				return true
			})
			testkit.Equal(t, "the records", fmt.Sprint(stored), fmt.Sprint(live))
		})
	}
}
