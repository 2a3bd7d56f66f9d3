package fsm_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// sameEntry compares what two replicas made of one entry.
func sameEntry(a, b *replica, ofA, ofB *fsm.Effects) error {
	fieldsA, fieldsB := reflect.ValueOf(ofA).Elem(), reflect.ValueOf(ofB).Elem()
	for i := range fieldsA.NumField() {
		x, y, field := fieldsA.Field(i), fieldsB.Field(i), fieldsA.Type().Field(i)
		if !field.IsExported() || x.Kind() == reflect.Slice && x.Len()+y.Len() == 0 {
			continue
		}
		if !reflect.DeepEqual(x.Interface(), y.Interface()) {
			return fmt.Errorf("the replicas differ in their %s:\n%.2000s\nand\n%.2000s", field.Name, fmt.Sprint(x), fmt.Sprint(y))
		}
	}
	if a.Digest() != b.Digest() {
		return fmt.Errorf("sound replicas have the digests %x and %x", a.Digest(), b.Digest())
	}
	if a.NextDue() != b.NextDue() {
		return fmt.Errorf("the next tick is at %d on one replica and %d on another", a.NextDue(), b.NextDue())
	}
	return nil
}

// withinBudget takes the level at which the entry began.
func withinBudget(level codec.Level, effects *fsm.Effects) error {
	if level >= codec.Stepwise && effects.Work.Overran() {
		return fmt.Errorf("the entry overran its budget: %+v", effects.Work)
	}
	return nil
}

func noNegativeWait(due int64, effects *fsm.Effects) error {
	if due < 0 {
		return fmt.Errorf("the next tick is at the negative time %d", due)
	}
	for _, a := range effects.Answers {
		if r := a.Refusal; r != nil && (r.RetryAfter < 0 || strings.Contains(r.Message, "retry in -")) {
			return fmt.Errorf("a refusal has a negative wait of %s: %s", r.RetryAfter, r.Message)
		}
		if g := a.Grant; g != nil && min(int64(g.Delay), int64(g.Reset), g.Remaining) < 0 {
			return fmt.Errorf("a grant has a negative figure: %+v", *g)
		}
	}
	return nil
}

// endsInTime repeats a step that applies an entry, until it reports that none was needed.
func endsInTime(step func() (done bool)) error {
	for range maxTicks {
		if step() {
			return nil
		}
	}
	return errors.New("the machine never falls silent")
}

// list gives the ids of all the messages, in the order of a peek.
func list(r *replica) string {
	var ids []byte
	for q := range r.View().Queues() {
		for _, held := range r.walk(q.Name) {
			ids = binary.AppendUvarint(ids, held.Ref.ID)
		}
	}
	return string(ids)
}

// metersAreTrue counts the messages that are really there, and has the machine do so too.
func metersAreTrue(r *replica) error {
	refs := map[uint64]queue.Ref{}
	for q := range r.View().Queues() {
		counts, bytes := map[queue.State]int64{}, int64(0)
		for _, held := range r.walk(q.Name) {
			if _, met := refs[held.Ref.ID]; !met && r.read(held) == nil {
				return fmt.Errorf("%s holds message %d, whose body is gone", q.Name, held.Ref.ID)
			}
			counts[held.State]++
			bytes += held.Ref.Size.Int64()
			refs[held.Ref.ID] = held.Ref
		}
		// What a topic has on its way to the queue is counted, and cannot be seen yet.
		if counts[queue.Ready] != q.Ready-q.Arriving || counts[queue.Delayed] != q.Delayed || counts[queue.Unacked] != q.Unacked ||
			q.Arriving == 0 && bytes != q.Bytes {
			return fmt.Errorf("%s holds %v in %d bytes, but says %d, %d, %d in %d", q.Name, counts, bytes, q.Ready, q.Delayed, q.Unacked, q.Bytes)
		}
	}
	used := map[bool]int64{}
	for _, ref := range refs {
		used[ref.Is(queue.NonPersistent)] += ref.Size.Int64()
	}
	defer r.Store().MemoryOnly(r.Store().MemoryOnly(false))
	own := r.Recount(r.disk)
	if !own.Agrees {
		return fmt.Errorf("the machine recounts %+v", own)
	}
	for _, ref := range r.HeldInDoubt() {
		if _, met := refs[ref.ID]; !met {
			used[ref.Is(queue.NonPersistent)] += ref.Size.Int64()
		}
		if ref.ID != 0 {
			refs[ref.ID] = ref
		}
	}
	if store, temp := r.View().Accounts().Usage(); !own.Purging && (store.Used != used[false] || temp.Used != used[true]) {
		return fmt.Errorf("usage says %d and %d, a recount %d and %d", store.Used, temp.Used, used[false], used[true])
	}
	return nil
}

// everyMessageIsFound looks for some of each queue's messages by id and by key, and goes on from them as a
// next page would. A walk of the whole queue says what is right.
func everyMessageIsFound(r *replica) error {
	const samples = 4
	whole := queue.Scope{States: queue.States()}
	sorted := func(held []queue.Held) []string {
		positions := make([]string, len(held))
		for i := range held {
			positions[i] = fmt.Sprint(held[i].Position())
		}
		return slices.Sorted(slices.Values(positions))
	}
	for q := range r.View().Queues() {
		all := r.search(q.Name, whole, nil)
		for i := len(all) / (2 * samples); i < len(all); i += len(all)/samples + 1 {
			sample := &all[i]
			for _, scope := range []queue.Scope{{States: whole.States, Key: &sample.Key}, {States: whole.States, Key: &sample.Key, ID: sample.Ref.ID}} {
				want := slices.DeleteFunc(slices.Clone(all), func(h queue.Held) bool { return !scope.Has(&h) })
				found := r.search(q.Name, scope, nil)
				if !slices.Equal(sorted(found), sorted(want)) {
					return fmt.Errorf("%s has %d messages with the key and id %d of %v, and %d are found", q.Name, len(want), scope.ID, sample.Position(), len(found))
				}
				if rest := r.search(q.Name, scope, new(found[0].Position())); found[0].State != queue.Unacked && len(rest) != len(found)-1 {
					return fmt.Errorf("%s has %d messages after %v, and %d are found", q.Name, len(found)-1, found[0].Position(), len(rest))
				}
			}
			if rest := r.search(q.Name, whole, new(sample.Position())); sample.State != queue.Unacked && len(rest) != len(all)-i-1 {
				return fmt.Errorf("%s has %d messages after %v, and the next pages %d", q.Name, len(all)-i-1, sample.Position(), len(rest))
			}
		}
	}
	return nil
}

// nothingOutstaysItsTTL is for a machine that has done all that is due. It passes over messages from before
// the level Stepwise, which expire only at the head of their lanes.
func nothingOutstaysItsTTL(r *replica) error {
	now := sat.At(r.now())
	if due := r.NextDue(); due != 0 && due <= now.Nanos() {
		return nil
	}
	for q := range r.View().Queues() {
		all := r.walk(q.Name)
		if slices.ContainsFunc(all, func(h queue.Held) bool { return !r.View().Tracks(h.Ref.ID) }) {
			continue
		}
		for _, held := range all {
			if held.State != queue.Unacked && held.Ref.Expires.DueBy(now) {
				return fmt.Errorf("%s holds message %d, which is %s, %s after it expired", q.Name, held.Ref.ID, held.State, now.Sub(held.Ref.Expires))
			}
		}
	}
	return nil
}

const bodyPrefix store.Prefix = 0xF0

// stock is the stored records of one kind.
type stock struct{ records, bytes int64 }

// takeStock reads a checkpoint with nothing but Pebble, so that no kind of record can hide from it.
func takeStock(r *replica) map[store.Prefix]stock {
	testkit.Must(r.t, r.Store().WriteBack())
	dir := r.dir + "/stock"
	testkit.Must(r.t, r.disk.Checkpoint(dir))
	db, err := pebble.Open(dir, &pebble.Options{FS: r.fs, ReadOnly: true, Logger: quiet{pebble.DefaultLogger}})
	testkit.Must(r.t, err)
	records, err := db.NewIter(nil)
	testkit.Must(r.t, err)
	stocks := map[store.Prefix]stock{}
	for records.First(); records.Valid(); records.Next() {
		key, value := records.Key(), records.Value()
		prefix, size := store.Prefix(key[0]), len(key)+len(value)
		if prefix == bodyPrefix && !r.View().Tracks(binary.BigEndian.Uint64(key[1:])) && bytes.Contains(value, []byte(longestName)) {
			size -= len(longestName) // the first release charged nothing for a message's destination, and its logs replay as they did
		}
		stocks[prefix] = stock{stocks[prefix].records + 1, stocks[prefix].bytes + int64(size)}
	}
	testkit.Must(r.t, errors.Join(records.Close(), db.Close(), r.fs.RemoveAll(dir)))
	return stocks
}

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

// counted is the kinds of record that are limited by their number, and not by a meter.
var counted = []store.Prefix{store.Root, store.Policy, store.Tallies, store.Users, store.ClientIDs, store.Temporaries, store.AuditLog, store.Checkpoint}

func metered(r *replica) int64 {
	store, temp := r.View().Accounts().Usage()
	return store.Used + temp.Used + r.View().Accounts().Metadata().Used + r.View().Accounts().History()
}

// storedIsMetered wants the state within twice what the meters say.
func storedIsMetered(stocks map[store.Prefix]stock, metered int64) error {
	var bytes int64
	for prefix, s := range stocks {
		if !slices.Contains(counted, prefix) {
			bytes += s.bytes
		}
	}
	if bytes > 2*metered {
		return fmt.Errorf("%d bytes are stored and %d are metered; by prefix: %v", bytes, metered, stocks)
	}
	return nil
}

// nothingIsLeft is for a machine that has nothing to remember but its place in the log, its policy, its audit trail
// and a migration's checkpoint.
func nothingIsLeft(stocks map[store.Prefix]stock, metered int64) error {
	for prefix, s := range stocks {
		if !slices.Contains([]store.Prefix{store.Root, store.Policy, store.AuditLog, store.Checkpoint}, prefix) {
			return fmt.Errorf("%d records with the prefix %q are left", s.records, prefix)
		}
	}
	if metered != 0 {
		return fmt.Errorf("nothing is stored, and %d bytes are metered", metered)
	}
	return nil
}
