package fsm

import (
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// BlankCommands has one of each kind.
func BlankCommands() (all []Command) {
	for k := kind(1); newCommand(k) != nil; k++ {
		all = append(all, newCommand(k))
	}
	return all
}

// MetadataMeter lets a test falsify one.
func (m *Machine) MetadataMeter(kind account.MetadataKind) *sat.Size {
	return m.root.usage.MetadataMeter(kind)
}

// HeldInDoubt lists what prepared branches hold outside any queue. A staged message has no id.
func (m *Machine) HeldInDoubt() (refs []queue.Ref) {
	m.branches.recount(func(ref *queue.Ref) { refs = append(refs, *ref) })
	return refs
}

// Reread is a command as a replica would find it in the log, with the level that it needs.
func Reread(command Command) (Command, codec.Level, error) {
	var c codec.Coder
	data, level := c.Append(nil, command)
	read := newCommand(command.kind())
	return read, level, c.Decode(level, data, read)
}
