package replica

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAfterASkippedEntryAnAuditedPurgeIsLeftOutToo(t *testing.T) {
	logged := func(action fsm.Action) []byte {
		data, _ := fsm.AppendCommand(new(codec.Coder), nil, 0, &fsm.Audited{Command: &fsm.Manage{Queue: "q", Action: action}})
		return data
	}
	s, batches := newSequel(), []fsm.Batch{{Commands: [][]byte{logged(fsm.Purge), logged(fsm.Pause)}}}
	testkit.Must(t, s.revise(batches))
	undone, _ := s.losses()
	if kept := fsm.Describe(batches); !slices.Equal(undone, []string{`1 request to purge "q"`}) || !slices.Equal(kept, []string{`1 request to pause "q"`}) {
		t.Errorf("it left out %q and kept %q", undone, kept)
	}
}
