package replica

import (
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/fsm"
)

// maxNamed is how many kinds of request a node's last words list.
const maxNamed = 10

// applyOrCatch turns a panic of Apply into a *cluster.PanicError. The machine is then part-way
// through the entry, and must be neither read nor written back.
func applyOrCatch(machine *fsm.Machine, entry fsm.Entry) (_ *fsm.Effects, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &cluster.PanicError{Index: entry.Index, Value: fmt.Sprint(value), Stack: string(debug.Stack())}
		}
	}()
	effects, err := machine.Apply(entry)
	faults.AfterEntry(entry.Index)
	for _, batch := range entry.Batches {
		faults.AfterBatch(batch.Commands)
	}
	return effects, err
}

// lastWords tells the operator what stopped the node in dir, and the ways back.
func lastWords(panicked *cluster.PanicError, entry fsm.Entry, dir string) error {
	holds := fsm.Describe(entry.Batches)
	if more := len(holds) - maxNamed; more > 0 {
		holds = append(holds[:maxNamed], fmt.Sprintf("and %d more kinds of request", more))
	}
	what := "The entry holds " + strings.Join(holds, "; ") + "."
	if len(holds) == 0 {
		what = "The entry holds no client's request."
	}
	remedy := fmt.Sprintf("If all stop here, a build without the fault starts on these files and loses nothing. "+
		"To give up the entry instead, run `sluice cluster recover --data %s --skip-entry %d`.", dir, entry.Index)
	if len(entry.Batches) == 0 {
		remedy = "If all stop here, skipping it cannot help: " + cluster.StoredFaultAdvice + "."
	}
	return fmt.Errorf("%s\n%w\n%s None of it was stored, and this node's files are not damaged.\n"+
		"If other nodes still serve, replace this one. %s", panicked.Stack, panicked, what, remedy)
}
