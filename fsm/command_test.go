package fsm

import (
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/codec/codectest"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/queue"
)

func FuzzACommandThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	for k := kind(1); newCommand(k) != nil; k++ {
		f.Add(byte(k), codectest.Encode(newCommand(k)))
	}
	f.Add(byte(kindPublish), codectest.Encode(&Publish{
		Stream: Stream{Producer: "p", Seq: 300}, Messages: []Message{{Message: message.Message{To: "jobs"}, tail: []byte("body")}}, Acks: []Ack{{}},
	}))
	f.Add(byte(kindAcquire), codectest.Encode(&Acquire{Quotas: []string{"site", "user"}, N: -1}))
	f.Fuzz(func(t *testing.T, k byte, data []byte) {
		if newCommand(kind(k)) != nil {
			codectest.ExpectStable(t, data, func() codec.Record { return newCommand(kind(k)) })
		}
	})
}

func FuzzARecordThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	records := []func() codec.Record{
		codectest.Blank[root], codectest.Blank[document], codectest.Blank[shares], codectest.Blank[producer],
		codectest.Blank[dedup], codectest.Blank[chore], codectest.Blank[queue.Queue], codectest.Blank[queue.Consumer], codectest.Blank[queue.Backlog],
		codectest.Blank[queue.Lane], codectest.Blank[queue.Timer], codectest.Blank[content], codectest.Blank[queue.Page[queue.Ref, *queue.Ref]],
	}
	for i, record := range records {
		f.Add(byte(i), codectest.Encode(record()))
	}
	f.Fuzz(func(t *testing.T, i byte, data []byte) { codectest.ExpectStable(t, data, records[int(i)%len(records)]) })
}
