//go:build faults

package ledger

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/cluster/faults"
)

func TestWithoutDedupAResentBatchAppliesTwice(t *testing.T) {
	faults.Set(faults.Plan{NoDedup: true})
	defer faults.Set(faults.Plan{})
	var l Ledger
	entry, err := l.Admit(slices.Concat(BeginRecord("a", 1, 0), batchRecord(1, 1, "x"), batchRecord(1, 1, "x")))
	if err != nil || len(entry.Batches) != 2 {
		t.Errorf("got %+v, %v", entry, err)
	}
}
