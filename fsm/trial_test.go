package fsm_test

import (
	"fmt"
	"reflect"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/testkit"
)

// maxTicks is several times what the largest throng needs.
const maxTicks = 5000

// trial applies one log to a replica that keeps all in memory, one that writes back at random and one
// that is rebuilt from checkpoints at random. It checks each entry.
type trial struct {
	dice
	steady, writing, restored *replica
	now                       int64
	tickets                   uint64
	// observe sees the effects of each entry.
	observe func(*fsm.Effects)
	// audited is about how many entries lie between two audits, each of which reads all that is stored.
	audited int
	// honest is false once a command may have stated less than its size.
	honest bool
}

// violation is the panic that ends a trial.
type violation string

func (tr *trial) Helper() {}

func (tr *trial) Fatalf(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}

func newTrial(d dice) *trial {
	tr := &trial{dice: d, now: epoch, observe: func(*fsm.Effects) {}, audited: 8, honest: true}
	tr.steady, tr.writing, tr.restored = newReplica(tr), newReplica(tr), newReplica(tr)
	tr.run(1, &fsm.RaiseLevel{Level: d.startingLevel()})
	return tr
}

func (tr *trial) close() {
	for _, r := range []*replica{tr.steady, tr.writing, tr.restored} {
		_ = r.disk.Close() // it complains of what a panic left open, and would hide that panic
	}
}

func (tr *trial) view() fsm.View { return tr.steady.View() }

func (tr *trial) level() codec.Level { return tr.view().Level() }

// run applies commands of one node as the next entry.
func (tr *trial) run(owner uint64, commands ...fsm.Command) *fsm.Effects {
	return tr.apply(nil, owner, commands...)
}

func (tr *trial) apply(ended []uint64, owner uint64, commands ...fsm.Command) *fsm.Effects {
	if *tracing {
		tr.trace(ended, owner, commands)
	}
	b, level := batch(owner, tr.tickets, commands...), tr.level()
	tr.tickets += uint64(len(commands))
	effects := tr.steady.apply(tr.now, ended, b)
	for _, r := range []*replica{tr.writing, tr.restored} {
		tr.must(sameEntry(tr.steady, r, effects, r.apply(tr.now, ended, b)))
	}
	tr.must(withinBudget(level, effects))
	tr.must(noNegativeWait(tr.steady.NextDue(), effects))
	tr.observe(effects)
	if tr.oneIn(tr.audited) {
		tr.audit()
	} else if tr.oneIn(2 * tr.audited) {
		tr.restored.restore()
	}
	return effects
}

func (tr *trial) must(err error) {
	if err != nil {
		tr.Fatalf("after entry %d, at level %d: %v", tr.view().Applied().Index, tr.level(), err)
	}
}

// catchUp ticks, with the clock standing, until nothing is due.
func (tr *trial) catchUp() {
	tr.must(endsInTime(func() bool {
		if due := tr.steady.NextDue(); due == 0 || due > tr.now {
			return true
		}
		tr.run(0)
		return false
	}))
}

// audit compares the meters with what is stored. Readers must see the same before a write-back, in the
// midst of it and after it.
func (tr *trial) audit() {
	if tr.steady.Store().Weight() > 1<<20 { // each listing of keys looks through all that is not written back
		tr.compareStates()
	}
	changes := tr.writing.Store().BeginWriteBack()
	testkit.Must(tr, changes.Commit())
	during := list(tr.writing)
	changes.End()
	if want := list(tr.steady); during != want || list(tr.writing) != want || list(tr.restored) != want {
		tr.Fatalf("the replicas' queues read differently")
	}
	tr.must(metersAreTrue(tr.writing))
	tr.must(everyMessageIsFound(tr.writing))
	tr.must(nothingOutstaysItsTTL(tr.writing))
	if tr.honest {
		tr.must(storedIsMetered(takeStock(tr.writing), metered(tr.writing)))
	}
}

func (tr *trial) compareStates() {
	if a, b, c := tr.steady.hash(), tr.writing.hash(), tr.restored.hash(); a != b || a != c {
		tr.Fatalf("the states differ: %s, %s, %s", a, b, c)
	}
}

func (tr *trial) trace(ended []uint64, owner uint64, commands []fsm.Command) {
	fmt.Printf("entry %d at +%d, ended %v, from %d\n", tr.view().Applied().Index+1, tr.now-epoch, ended, owner)
	for i, command := range commands[:min(len(commands), 5)] {
		text := fmt.Sprintf("%+v", reflect.ValueOf(command).Elem())
		if change, ok := command.(*fsm.ChangePolicy); ok {
			text = string(change.Change)
		}
		fmt.Printf("  %d %T %.600s\n", tr.tickets+uint64(i)+1, command, text)
	}
}
