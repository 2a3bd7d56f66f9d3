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
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

// epoch is where log time starts in tests: on a whole hour, so fixed windows line up.
var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano()

func halt(cause error) { panic(cause) }

// replica is a machine on a real Pebble store.
type replica struct {
	*fsm.Machine
	t           testkit.T
	fs          vfs.FS
	disk        *store.Disk
	dir         string
	checkpoints int
}

func newReplica(t testkit.T) *replica { return openReplica(t, vfs.NewMem(), "/data") }

func openReplica(t testkit.T, fs vfs.FS, dir string) *replica {
	r := &replica{t: t, fs: fs, dir: dir}
	disk, err := store.Open(fs, dir+"/state", slog.Default(), store.Alarms{Halt: halt})
	testkit.Must(t, err)
	r.use(disk)
	return r
}

func (r *replica) use(disk *store.Disk) {
	machine, err := fsm.Open(disk)
	testkit.Must(r.t, err)
	machine.Store().MemoryOnly(true)
	r.disk, r.Machine = disk, machine
}

func (r *replica) close() { testkit.Must(r.t, r.disk.Close()) }

// restore replaces the replica with one built from a checkpoint of it.
func (r *replica) restore() {
	testkit.Must(r.t, r.Store().WriteBack())
	r.checkpoints++
	checkpoint := fmt.Sprintf("%s/checkpoint-%d", r.dir, r.checkpoints)
	testkit.Must(r.t, r.disk.Checkpoint(checkpoint))
	disk, err := r.disk.Replace(checkpoint)
	testkit.Must(r.t, err)
	r.use(disk)
}

func (r *replica) hash() string {
	hash, err := r.Store().Hash()
	testkit.Must(r.t, err)
	return hash
}

func (r *replica) now() int64 { return max(r.View().Applied().Time, epoch) }

// apply runs the next entry at the given time.
func (r *replica) apply(at int64, ended []uint64, batches ...fsm.Batch) *fsm.Effects {
	position := fsm.Position{Index: r.View().Applied().Index + 1, Time: at}
	effects, err := r.Apply(fsm.Entry{Position: position, Ended: ended, Batches: batches})
	testkit.Must(r.t, err)
	return effects
}

// batch gives the commands the tickets 1, 2, 3 and so on, after first.
func batch(owner, first uint64, commands ...fsm.Command) fsm.Batch {
	b := fsm.Batch{Owner: owner}
	for i, command := range commands {
		logged, _ := fsm.AppendCommand(new(codec.Coder), nil, first+uint64(i)+1, command)
		b.Commands = append(b.Commands, logged)
	}
	return b
}

// look reads as a node does: from memory, fetching what it missed.
func (r *replica) look(look func(fsm.View)) {
	var fetch store.Fetch
	for look(r.View()); r.Store().TakeMisses(&fetch); look(r.View()) {
		if fetch.Run(r.disk); !r.Store().Keep(&fetch) {
			r.t.Fatalf("a fetch was out of date, with no write-back")
		}
	}
}

func (r *replica) queue(name destination.Name) queue.View {
	q, exists := r.View().Queue(name)
	if !exists {
		r.t.Fatalf("there is no queue %s", name)
	}
	return q
}

func (r *replica) walk(name destination.Name) []queue.Held {
	return r.search(name, queue.Scope{States: queue.LiveStates()}, nil)
}

func (r *replica) search(name destination.Name, scope queue.Scope, after *queue.Position) (held []queue.Held) {
	for walk := scope.Walk(after); !walk.Done(); {
		r.look(func(fsm.View) { held = append(held, walk.Step(r.queue(name))...) })
	}
	return held
}

// read returns nil for a message that has no content.
func (r *replica) read(held queue.Held) *message.Delivery {
	reader, d := fsm.Reader{BodyReader: store.BodyReader{Disk: r.disk}}, new(message.Delivery)
	defer reader.Close()
	if !reader.Read(new(r.View().Locate(held)), d) {
		return nil
	}
	return d
}

func newMessage[Name ~string](to Name, body string) (m fsm.Message) {
	m.Set(&message.Message{To: destination.Name(to), Priority: 4, Body: []byte(body)})
	m.Size = sat.SizeOf(len(body))
	return m
}

func setPolicy(t testkit.T, yaml string) *fsm.ChangePolicy {
	doc, err := policy.Parse([]byte(yaml))
	testkit.Must(t, err)
	change, err := fsm.NewChangePolicy(policy.Change{Replace: true, Set: *doc})
	testkit.Must(t, err)
	return change
}

func credit(window int) queue.Credit {
	return queue.Credit{Messages: window, Workers: window, Bytes: 1 << 30}
}
