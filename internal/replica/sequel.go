package replica

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
)

// firstOwnTicket is above any that a node has given out.
const firstOwnTicket = 1 << 62

// sequel revises the entries that follow a skipped one. They were written for a state that now
// never comes about: a tag may name another message, and a queue may hold others than the operator
// saw. So nothing in them may remove a message. All else applies, and each publish is watched.
type sequel struct {
	// undone counts the commands that were left out.
	undone fsm.Summary
	// gaps has, for each publish that was left out, the one that it had to follow.
	gaps map[publishID]uint64

	lastTicket uint64
	// awaited has the publishes with no answer yet, and refused those whose last answer was no.
	awaited map[uint64]*fsm.Publish
	refused map[publishID]*fsm.Publish
}

// publishID is the same for a publish and its resends.
type publishID struct {
	producer string
	seq      uint64
}

func newSequel() *sequel {
	return &sequel{
		gaps: map[publishID]uint64{}, lastTicket: firstOwnTicket,
		awaited: map[uint64]*fsm.Publish{}, refused: map[publishID]*fsm.Publish{},
	}
}

// skip takes note of an entry that is left out whole.
func (s *sequel) skip(batches []fsm.Batch) {
	for _, batch := range batches {
		for _, data := range batch.Commands {
			if command, err := fsm.ReadCommand(data); err == nil {
				s.noteGap(command)
			}
		}
	}
}

func (s *sequel) noteGap(command fsm.Command) {
	if p, ok := command.(*fsm.Publish); ok && p.Producer != "" {
		s.gaps[publishID{p.Producer, p.Seq}] = s.predecessor(p)
	}
}

// predecessor is the publish that p must follow. If that were one in a gap, p would wait for ever.
func (s *sequel) predecessor(p *fsm.Publish) uint64 {
	if earlier, gap := s.gaps[publishID{p.Producer, p.After}]; gap {
		return earlier
	}
	return p.After
}

func (s *sequel) revise(batches []fsm.Batch) error {
	for i, batch := range batches {
		var kept [][]byte
		for _, data := range batch.Commands {
			command, err := fsm.ReadCommand(data)
			if err != nil {
				return err
			}
			if removesMessages(command) {
				s.undone.Add(command)
				s.noteGap(command)
				continue
			}
			switch c := command.(type) {
			case *fsm.Publish:
				c.After = s.predecessor(c)
				s.lastTicket++
				s.awaited[s.lastTicket] = c
				data, _ = fsm.AppendCommand(new(codec.Coder), nil, s.lastTicket, c)
			case *fsm.Detach:
				c.Died = false // or a message that it never saw might be charged its last attempt
				data, _ = fsm.AppendCommand(new(codec.Coder), nil, 0, c)
			}
			kept = append(kept, data)
		}
		batches[i].Commands = kept
	}
	return nil
}

// removesMessages holds for all of a transaction with acks. What it consumed comes back, and so the
// work is done once.
func removesMessages(command fsm.Command) bool {
	switch c := fsm.Unwrap(command).(type) {
	case *fsm.AdvanceOperation:
		return true
	case *fsm.Settle:
		return len(c.Tags) > 0
	case *fsm.Publish:
		return len(c.Acks) > 0
	case *fsm.Manage:
		return c.Action == fsm.Purge || c.Action == fsm.Delete
	}
	return false
}

func (s *sequel) hear(answers []fsm.Answer) {
	for _, answer := range answers {
		p := s.awaited[answer.To.Ticket]
		if p == nil {
			continue
		}
		delete(s.awaited, answer.To.Ticket)
		id := publishID{p.Producer, p.Seq}
		if p.Producer == "" {
			id.seq = answer.To.Ticket
		}
		if answer.Blocked || answer.Refusal != nil {
			s.refused[id] = p
		} else {
			delete(s.refused, id)
		}
	}
}

func (s *sequel) losses() (undone, refused []string) {
	var summary fsm.Summary
	byID := func(a, b publishID) int {
		return cmp.Or(cmp.Compare(a.producer, b.producer), cmp.Compare(a.seq, b.seq))
	}
	for _, id := range slices.SortedFunc(maps.Keys(s.refused), byID) {
		summary.Add(s.refused[id])
	}
	return s.undone.Lines(), summary.Lines()
}
