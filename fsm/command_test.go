package fsm

import (
	"bytes"
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
)

func FuzzACommandThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	var coder codec.Coder
	for k := kind(1); newCommand(k) != nil; k++ {
		f.Add(byte(k), coder.Append(nil, newCommand(k)))
	}
	f.Add(byte(kindPublish), coder.Append(nil, &Publish{
		Stream: Stream{Producer: "p", Seq: 300}, Messages: []Message{{Destination: "jobs", Tail: []byte("body")}}, Acks: []Ack{{}},
	}))
	f.Add(byte(kindAcquire), coder.Append(nil, &Acquire{Quotas: []string{"site", "user"}, N: -1}))
	f.Fuzz(func(t *testing.T, k byte, data []byte) {
		if newCommand(kind(k)) != nil {
			expectStable(t, data, func() codec.Record { return newCommand(kind(k)) })
		}
	})
}

func FuzzARecordThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	records := []func() codec.Record{
		blank[root], blank[document], blank[tally], blank[line], blank[permit], blank[shares], blank[producer],
		blank[dedup], blank[counter], blank[chore], blank[queue.Queue], blank[queue.Consumer], blank[queue.Backlog],
		blank[queue.Lane], blank[queue.Timer], blank[queue.Content], blank[queue.Page[queue.Ref, *queue.Ref]],
	}
	for i, record := range records {
		f.Add(byte(i), new(codec.Coder).Append(nil, record()))
	}
	f.Fuzz(func(t *testing.T, i byte, data []byte) { expectStable(t, data, records[int(i)%len(records)]) })
}

func blank[T any, P codec.Pointer[T]]() codec.Record { return P(new(T)) }

// expectStable allows data to be refused, but nothing that was accepted to change.
func expectStable(t *testing.T, data []byte, blank func() codec.Record) {
	var coder codec.Coder
	first, second := blank(), blank()
	if coder.Decode(data, first) != nil {
		return
	}
	written := coder.Append(nil, first)
	if err := coder.Decode(written, second); err != nil || !bytes.Equal(coder.Append(nil, second), written) {
		t.Errorf("%T %+v was read back as %+v (%v)", first, first, second, err)
	}
}
