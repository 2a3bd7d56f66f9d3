package fsm

import (
	"encoding/binary"
	"fmt"

	"github.com/sluicemq/sluice/internal/codec"
)

// Command is something that a node asks of every replica.
type Command interface {
	codec.Record
	kind() kind
	apply(m *Machine, from Address)
}

// Address says who awaits a command's answer: a node incarnation, and that node's own
// number for the command. Ticket 0 wants none.
type Address struct{ Owner, Ticket uint64 }

// Code lists the stored fields.
func (a *Address) Code(c *codec.Coder) {
	codec.Int(c, &a.Owner)
	codec.Int(c, &a.Ticket)
}

// kind leads an encoded command and is its version too: a command that gains a field
// becomes a new kind, and the old one stays readable for good.
type kind byte

const (
	kindPublish kind = iota + 1
	kindSubscribe
	kindSettle
	kindDetach
	kindAcquire
	kindWithdraw
	kindRelease
	kindChangePolicy
	kindManage
	kindReportDisk
	kindPick
	kindOccupy
	kindVacate
	kindSetUser
	kindRemoveUser
	kindAskTurn
)

func newCommand(k kind) Command {
	switch k {
	case kindPublish:
		return new(Publish)
	case kindSubscribe:
		return new(Subscribe)
	case kindSettle:
		return new(Settle)
	case kindDetach:
		return new(Detach)
	case kindAcquire:
		return new(Acquire)
	case kindWithdraw:
		return new(Withdraw)
	case kindRelease:
		return new(Release)
	case kindChangePolicy:
		return new(ChangePolicy)
	case kindManage:
		return new(Manage)
	case kindReportDisk:
		return new(ReportDisk)
	case kindPick:
		return new(Pick)
	case kindOccupy:
		return new(Occupy)
	case kindVacate:
		return new(Vacate)
	case kindSetUser:
		return new(SetUser)
	case kindRemoveUser:
		return new(RemoveUser)
	case kindAskTurn:
		return new(AskTurn)
	}
	return nil
}

// AppendCommand encodes a command for the log.
func AppendCommand(c *codec.Coder, buf []byte, ticket uint64, command Command) []byte {
	return c.Append(binary.AppendUvarint(append(buf, byte(command.kind())), ticket), command)
}

// frequent holds the commands that make up most of a log, which are decoded in place. So they
// must keep none of their slices, other than bytes.
type frequent struct {
	publish Publish
	acquire Acquire
}

func (f *frequent) command(k kind) Command {
	switch k {
	case kindPublish:
		return &f.publish
	case kindAcquire:
		return &f.acquire
	default:
		return newCommand(k)
	}
}

func (m *Machine) run(owner uint64, data []byte) error {
	if len(data) == 0 {
		return codec.ErrDamaged
	}
	command := m.frequent.command(kind(data[0]))
	if command == nil {
		return codec.Newer(fmt.Sprintf("command kind %d", data[0]))
	}
	ticket, width := binary.Uvarint(data[1:])
	if width <= 0 {
		return codec.ErrDamaged
	}
	if err := m.coder.Decode(data[1+width:], command); err != nil {
		return err
	}
	command.apply(m, Address{owner, ticket})
	return nil
}
