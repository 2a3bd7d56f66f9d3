package replica_test

import (
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAProducersPublishesDoNotWaitForOneThatIsLeftOut(t *testing.T) {
	rehearser := replica.Rehearser{Examiner: replica.Examiner{FS: vfs.NewMem()}, Halt: func(err error) { panic(err) }}
	machine, err := rehearser.Rehearse("", "/state")
	testkit.Must(t, err)
	defer machine.Close()
	// Each is an entry of its own, and was sent before the one ahead of it had an answer.
	publish := func(seq uint64, acks ...fsm.Ack) group.Entry {
		p := &fsm.Publish{Stream: fsm.Stream{Producer: "p", Seq: seq, After: seq - 1}, Messages: make([]fsm.Message, 1), Acks: acks}
		p.Messages[0].Set(&message.Message{To: "orders"})
		data, _ := fsm.AppendCommand(new(codec.Coder), nil, seq, p)
		return group.Entry{Position: group.Position{Index: seq, Time: 1}, Batches: []group.Batch{{From: 1, Commands: [][]byte{data}}}}
	}

	testkit.Must(t, machine.Apply(publish(1)))
	_, err = machine.Skip(publish(2))
	testkit.Must(t, err)
	// The sixth is not in the log, so the seventh did wait.
	for _, later := range []group.Entry{publish(3, fsm.Ack{Tag: 1}), publish(4), publish(5), publish(7)} {
		testkit.Must(t, machine.Apply(later))
	}
	undone, refused := machine.Losses()
	testkit.Equal(t, "what is undone", strings.Join(undone, "; "), `1 publish to "orders" in a transaction; 1 ack in a transaction`)
	testkit.Equal(t, "what is refused", strings.Join(refused, "; "), `1 publish to "orders"`)
}
