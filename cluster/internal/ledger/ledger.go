package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluicemq/sluice/cluster/faults"
)

const ledgerFormat = 1

// Incarnation names one logged lifetime of one node. Numbers start at 1 and are never
// reused, so whatever an incarnation held can be released when its end is logged.
type Incarnation uint64

// Batch is a run of one incarnation's commands, in the order they were proposed.
type Batch struct {
	From Incarnation
	// Commands alias the log entry, which is never altered.
	Commands [][]byte
}

// Admitted is what the state machine is to see of an entry.
type Admitted struct {
	Ended   []Incarnation
	Batches []Batch
	SkipIDs uint64
}

// Ledger is the cluster's own replicated state. It decides, the same way on every
// replica, which incarnations are live and which batch each is due to send next.
type Ledger struct {
	last  Incarnation // the highest number given out
	nodes []Node
}

// Node is what the ledger knows of one node.
type Node struct {
	ID string
	// Attempt is the node's latest request to begin. Attempts only rise, so a late copy of
	// an old one cannot end the incarnation that followed it.
	Attempt     uint64
	Level       uint32
	Incarnation Incarnation // 0 once it has ended
	Applied     uint64      // sequence number of its last batch applied
}

// Node returns the zero Node for one that has never begun.
func (l *Ledger) Node(id string) Node {
	if i := l.find(id); i >= 0 {
		return l.nodes[i]
	}
	return Node{}
}

// Nodes returns a copy of them all.
func (l *Ledger) Nodes() []Node { return slices.Clone(l.nodes) }

func (l *Ledger) find(node string) int {
	return slices.IndexFunc(l.nodes, func(a Node) bool { return a.ID == node })
}

func (l *Ledger) live(incarnation Incarnation) *Node {
	for i := range l.nodes {
		if incarnation != 0 && l.nodes[i].Incarnation == incarnation {
			return &l.nodes[i]
		}
	}
	return nil
}

// Admit runs an entry's records and returns what the state machine is to see of them.
// Beginnings and ends come first wherever they stand, so an end fences its whole entry.
func (l *Ledger) Admit(records []byte) (entry Admitted, err error) {
	end := func(a *Node) {
		if a != nil && a.Incarnation != 0 {
			entry.Ended = append(entry.Ended, a.Incarnation)
			a.Incarnation, a.Applied = 0, 0
		}
	}
	err = eachRecord(records, func(kind recordKind, body *cursor) {
		switch kind {
		case recordBegin:
			attempt, level := body.uint64(), body.uint32()
			if a := l.open(string(body.rest)); attempt > a.Attempt {
				end(a)
				l.last++
				a.Attempt, a.Level, a.Incarnation = attempt, level, l.last
			}
		case recordEnd:
			end(l.live(Incarnation(body.uint64())))
		case recordSkipIDs:
			entry.SkipIDs = body.uint64()
		case recordForget:
			if i := l.find(string(body.rest)); i >= 0 {
				end(&l.nodes[i])
				l.nodes = slices.Delete(l.nodes, i, i+1)
			}
		}
	})
	if err != nil {
		return entry, err
	}
	err = eachRecord(records, func(kind recordKind, body *cursor) {
		if kind != recordBatch {
			return
		}
		from, sequence := l.live(Incarnation(body.uint64())), body.uint64()
		if from != nil && (sequence == from.Applied+1 || faults.NoDedup() && sequence <= from.Applied) {
			from.Applied = max(from.Applied, sequence)
			entry.Batches = append(entry.Batches, Batch{From: from.Incarnation, Commands: body.commands()})
		}
	})
	return entry, err
}

func (l *Ledger) open(node string) *Node {
	if l.find(node) < 0 {
		l.nodes = append(l.nodes, Node{ID: node})
	}
	return &l.nodes[l.find(node)]
}

// Encode is the form in which the state machine stores the ledger.
func (l *Ledger) Encode() []byte {
	const roomPerNode = 48
	data := append(make([]byte, 0, (len(l.nodes)+1)*roomPerNode), ledgerFormat)
	data = order.AppendUint64(data, uint64(l.last))
	for _, a := range l.nodes {
		data = append(binary.AppendUvarint(data, uint64(len(a.ID))), a.ID...)
		data = order.AppendUint64(data, a.Attempt)
		data = order.AppendUint32(data, a.Level)
		data = order.AppendUint64(data, uint64(a.Incarnation))
		data = order.AppendUint64(data, a.Applied)
	}
	return data
}

// Decode undoes Encode. No data is an empty ledger.
func Decode(data []byte) (Ledger, error) {
	if len(data) == 0 {
		return Ledger{}, nil
	}
	fields := cursor{rest: data}
	if format := fields.uint8(); format != ledgerFormat {
		return Ledger{}, fmt.Errorf("the stored ledger is in format %d, and this build reads %d; run a newer Sluice", format, ledgerFormat)
	}
	l := Ledger{last: Incarnation(fields.uint64())}
	for len(fields.rest) > 0 {
		l.nodes = append(l.nodes, Node{
			ID: string(fields.sized()), Attempt: fields.uint64(), Level: fields.uint32(),
			Incarnation: Incarnation(fields.uint64()), Applied: fields.uint64(),
		})
	}
	if fields.err != nil {
		return Ledger{}, fmt.Errorf("the stored ledger: %w", fields.err)
	}
	return l, nil
}
