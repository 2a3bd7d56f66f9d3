package fsm

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/queue"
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

func (a Address) consumer(number uint64) queue.ConsumerID {
	return queue.ConsumerID{Owner: a.Owner, Number: number}
}

// kind leads an encoded command. With hasLevel set in it, the level of the command's fields follows.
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
	kindRegister
	kindUnregister
	kindSetUser
	kindRemoveUser
	kindEarmark
	kindRaiseLevel
	kindStartOperation
	kindAdvanceOperation
	kindAudited
	kindOccur
	kindResetQuota
	kindAssign
	kindEnlist
	kindComplete
	kindFire
)

const hasLevel = 0x80

var commands = [...]func() Command{
	kindPublish: blank[Publish], kindSubscribe: blank[Subscribe], kindSettle: blank[Settle], kindDetach: blank[Detach],
	kindAcquire: blank[Acquire], kindWithdraw: blank[Withdraw], kindRelease: blank[Release],
	kindChangePolicy: blank[ChangePolicy], kindManage: blank[Manage], kindReportDisk: blank[ReportDisk], kindPick: blank[Pick],
	kindRegister: blank[Register], kindUnregister: blank[Unregister], kindSetUser: blank[SetUser], kindRemoveUser: blank[RemoveUser],
	kindEarmark: blank[Earmark], kindRaiseLevel: blank[RaiseLevel],
	kindStartOperation: blank[StartOperation], kindAdvanceOperation: blank[AdvanceOperation], kindAudited: blank[Audited], kindOccur: blank[Occur],
	kindResetQuota: blank[ResetQuota], kindAssign: blank[Assign],
	kindEnlist: blank[Enlist], kindComplete: blank[Complete],
	kindFire: blank[Fire],
}

func blank[T any, P interface {
	*T
	Command
}]() Command {
	return P(new(T))
}

// newCommand returns nil for a kind that this build does not know.
func newCommand(k kind) Command {
	if k == 0 || int(k) >= len(commands) {
		return nil
	}
	return commands[k]()
}

// AppendCommand encodes a command for the log. It must not be proposed before the cluster has the
// level that it needs.
func AppendCommand(c *codec.Coder, buf []byte, ticket uint64, command Command) ([]byte, codec.Level) {
	start := len(buf)
	buf, level := c.Append(binary.AppendUvarint(append(buf, byte(command.kind())), ticket), command)
	if level > codec.Original {
		buf[start] |= hasLevel
		buf = slices.Insert(buf, start+1, level.Version())
	}
	return buf, level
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

// readCommand undoes AppendCommand, into the command that blank gives for its kind.
func readCommand(c *codec.Coder, data []byte, blank func(kind) Command) (command Command, ticket uint64, err error) {
	if len(data) < 2 {
		return nil, 0, codec.ErrDamaged
	}
	k, level, rest := kind(data[0]&^hasLevel), codec.Original, data[1:]
	if data[0]&hasLevel != 0 {
		if level, err = codec.LevelOf(rest[0]); err != nil {
			return nil, 0, err
		}
		rest = rest[1:]
	}
	if command = blank(k); command == nil {
		return nil, 0, codec.Newer(fmt.Sprintf("command kind %d", k))
	}
	ticket, width := binary.Uvarint(rest)
	if width <= 0 {
		return nil, 0, codec.ErrDamaged
	}
	return command, ticket, c.Decode(level, rest[width:], command)
}

func (m *Machine) run(owner uint64, data []byte) error {
	command, ticket, err := readCommand(&m.coder, data, m.frequent.command)
	if err != nil {
		return err
	}
	command.apply(m, Address{owner, ticket})
	return nil
}
