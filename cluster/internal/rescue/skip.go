package rescue

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

// StoredFaultAdvice is for a panic that no command causes.
const StoredFaultAdvice = "the fault is in something stored, such as a timer or a job, which the next entry would meet too. " +
	"Keep the data directories and start them with a build that lacks the fault, which loses nothing; " +
	"or restore a backup from before it was stored"

// PanicError says that a state machine panicked on an entry.
type PanicError struct {
	Index        uint64
	Value, Stack string
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("applying entry %d of the log panicked, which is a fault in Sluice: %s", e.Index, e.Value)
}

// Rehearser is an Examiner that can also run the state machine.
type Rehearser interface {
	Examiner
	// Rehearse opens a copy of a checkpoint in dir, or an empty state if checkpoint is "".
	Rehearse(checkpoint, dir string) (Rehearsal, error)
}

// Rehearsal is a state machine with no node around it. After a *PanicError it can only be closed.
type Rehearsal interface {
	Applied() group.Position
	// Apply runs an entry. After a Skip, it leaves out whatever may have come to mean something else.
	Apply(group.Entry) error
	// Skip runs an entry without its batches, and says what they held.
	Skip(group.Entry) (held []string, err error)
	// Losses says, after a Skip, what Apply has left out, and what it ran and saw refused.
	Losses() (undone, refused []string)
	// Checkpoint writes the state into dir, which must not exist.
	Checkpoint(dir string) error
	Close() error
}

// Skip is what it costs to give up entries, in users' words.
type Skip struct {
	Entries []SkippedEntry `json:"entries"`
	// Later counts the entries that follow the first of them.
	Later uint64 `json:"later_entries"`
	// Undone is what those held that would have removed messages, and is left out too.
	Undone []string `json:"undone"`
	// Refused is the publishes among them that are not stored. Some may have been refused the first time too.
	Refused []string `json:"refused"`
}

// SkippedEntry is one that is given up, with all that it held.
type SkippedEntry struct {
	Index uint64   `json:"index"`
	Held  []string `json:"held"`
}

// skip replaces the salvage's state and entries by a state in scratch that has applied them, but
// for the given ones. Each of those must first be seen to panic.
func (s *salvage) skip(rehearser Rehearser, indexes []uint64, scratch string) error {
	indexes = slices.Compact(slices.Sorted(slices.Values(indexes)))
	for _, index := range indexes {
		if index > s.LastIndex {
			return fmt.Errorf("entry %d is not in this node's log, which ends at %d; give the index that the node named as it stopped", index, s.LastIndex)
		} else if index <= s.base.Index {
			return fmt.Errorf("entry %d is not the culprit, as this node has applied all up to %d; give the index that it named as it stopped", index, s.base.Index)
		}
	}
	for proven := 0; ; proven++ {
		err := s.rehearse(rehearser, indexes[:proven], scratch)
		panicked, _ := errors.AsType[*PanicError](err)
		switch {
		case err == nil && proven == len(indexes):
			s.state, s.base = resultIn(scratch), raftlog.End{Term: s.LastTerm, Index: s.LastIndex}
			return nil
		case err == nil:
			return fmt.Errorf("entry %d is not the culprit: it applies without a panic, as does the rest of the log; start the node, or recover without skipping it", indexes[proven])
		case panicked == nil:
			return err
		case slices.Contains(indexes[:proven], panicked.Index):
			return fmt.Errorf("entry %d panics even without its commands (%s), so skipping cannot help: %s", panicked.Index, panicked.Value, StoredFaultAdvice)
		case proven == len(indexes):
			return fmt.Errorf("entry %d panics too (%s); to give that up as well, add --skip-entry %[1]d", panicked.Index, panicked.Value)
		case panicked.Index != indexes[proven]:
			return fmt.Errorf("entry %d is not the culprit: the one that panics is %d (%s); give that index instead", indexes[proven], panicked.Index, panicked.Value)
		}
	}
}

func resultIn(scratch string) string { return filepath.Join(scratch, "result") }

// rehearse runs the entries from the start, on a fresh copy of the state.
func (s *salvage) rehearse(rehearser Rehearser, skipped []uint64, scratch string) (err error) {
	if err := errors.Join(s.log.Files.RemoveAll(scratch), s.log.Files.Mkdir(scratch)); err != nil {
		return err
	}
	machine, err := rehearser.Rehearse(s.state, filepath.Join(scratch, "state"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, machine.Close()) }()
	position := machine.Applied()
	admissions, err := ledger.Decode(position.Ledger)
	if err != nil {
		return err
	}
	var cost Skip
	for logged := range s.entries() {
		if logged.Type != raft.LogCommand {
			continue
		}
		// The ledger sees a skipped entry whole, or it would take every later batch for out of order.
		entry, err := group.Admit(&admissions, position, logged)
		if err != nil {
			return fmt.Errorf("entry %d: %w", logged.Index, err)
		}
		if position = entry.Position; slices.Contains(skipped, entry.Index) {
			entry.SkipIDs = max(entry.SkipIDs, idsSpentBy(time.Now())) // no later message may take the id of a lost one
			held, skipErr := machine.Skip(entry)
			cost.Entries, err = append(cost.Entries, SkippedEntry{entry.Index, held}), skipErr
		} else {
			err = machine.Apply(entry)
		}
		if err != nil {
			return err
		}
	}
	if len(skipped) == 0 {
		return nil
	}
	cost.Later = s.LastIndex - skipped[0]
	cost.Undone, cost.Refused = machine.Losses()
	s.Skip = &cost
	return machine.Checkpoint(resultIn(scratch))
}
