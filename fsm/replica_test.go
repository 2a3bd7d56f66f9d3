package fsm_test

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

// epoch is where log time starts in tests: on a whole hour, so fixed windows line up.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

// failer is what testing.T, testing.B and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func halt(cause error) { panic(cause) }

// replica is a machine on a real Pebble store.
type replica struct {
	*fsm.Machine
	t           failer
	fs          vfs.FS
	disk        *store.Disk
	dir         string
	checkpoints int
}

func newReplica(t failer) *replica { return openReplica(t, vfs.NewMem(), "/data") }

func openReplica(t failer, fs vfs.FS, dir string) *replica {
	r := &replica{t: t, fs: fs, dir: dir}
	disk, err := store.Open(fs, dir+"/state", slog.Default(), store.Alarms{Halt: halt})
	must(t, err)
	r.use(disk)
	return r
}

func (r *replica) use(disk *store.Disk) {
	machine, err := fsm.Open(disk)
	must(r.t, err)
	r.disk, r.Machine = disk, machine
}

func (r *replica) close() { must(r.t, r.disk.Close()) }

// restore replaces the replica with one built from a checkpoint of it.
func (r *replica) restore() {
	must(r.t, r.WriteBack())
	r.checkpoints++
	checkpoint := fmt.Sprintf("%s/checkpoint-%d", r.dir, r.checkpoints)
	must(r.t, r.disk.Checkpoint(checkpoint))
	disk, err := r.disk.Replace(checkpoint)
	must(r.t, err)
	r.use(disk)
}

func (r *replica) hash() string {
	hash, err := r.Hash()
	must(r.t, err)
	return hash
}

func (r *replica) now() int64 { return max(r.Applied().Time, epoch) }

// apply runs the next entry at the given time.
func (r *replica) apply(at int64, ended []uint64, batches ...fsm.Batch) *fsm.Effects {
	position := fsm.Position{Index: r.Applied().Index + 1, Time: at}
	effects, err := r.Apply(fsm.Entry{Position: position, Ended: ended, Batches: batches})
	must(r.t, err)
	return effects
}

// batch gives the commands the tickets 1, 2, 3 and so on, after first.
func batch(owner, first uint64, commands ...fsm.Command) fsm.Batch {
	b := fsm.Batch{Owner: owner}
	for i, command := range commands {
		b.Commands = append(b.Commands, fsm.AppendCommand(new(codec.Coder), nil, first+uint64(i)+1, command))
	}
	return b
}

func message(destination, body string) fsm.Message {
	content := queue.Content{Destination: destination, Body: []byte(body)}
	size := int64(len(body))
	return fsm.Message{Destination: destination, Priority: 4, Size: size, Tail: new(codec.Coder).Append(nil, &content)}
}

func setPolicy(t failer, yaml string) *fsm.ChangePolicy {
	doc, err := policy.Parse([]byte(yaml))
	must(t, err)
	change, err := fsm.NewChangePolicy(policy.Change{Replace: true, Set: *doc})
	must(t, err)
	return change
}

func credit(window int) queue.Credit {
	return queue.Credit{Window: window, Workers: window, Bytes: 1 << 30}
}
