package fsm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/message"
)

func TestTheNewKeysOfOneEntryShareTheRoomThatIsLeft(t *testing.T) {
	for kind, shape := range map[string]func(string) message.Message{
		"keys":      func(id string) message.Message { return message.Message{To: "q", Key: id} },
		"dedup ids": func(id string) message.Message { return message.Message{To: "q", DedupID: id} },
	} {
		s := scaleOn(t, newReplica(t), 0)
		s.run(setPolicy(t, `usage: {metadata: 64KiB}`))
		var burst []fsm.Command
		for i := range 200 {
			burst = append(burst, publishOne(shape(fmt.Sprintf("%01000d", i))))
		}
		answers := s.apply(s.clock, nil, batch(1, 1, burst...)).Answers
		if stored := slices.IndexFunc(answers, func(a fsm.Answer) bool { return a.Refusal != nil }); stored < 16 || stored > 64 {
			t.Errorf("the first of 200 %s of 1 kB to be refused is number %d", kind, stored)
		}
	}
}
