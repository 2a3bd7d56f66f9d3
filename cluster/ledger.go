package cluster

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluicemq/sluice/cluster/faults"
)

const ledgerFormat = 1

// ledger is the cluster's own replicated state. It decides, the same way on every
// replica, which incarnations are live and which batch each is due to send next.
type ledger struct {
	last     Incarnation // the highest number given out
	accounts []account
}

// account is one node's line in the ledger.
type account struct {
	node string
	// attempt is the node's latest request to begin. Attempts only rise, so a late copy of
	// an old one cannot end the incarnation that followed it.
	attempt     uint64
	level       uint32
	incarnation Incarnation // 0 once it has ended
	applied     uint64      // sequence number of its last batch applied
}

// account returns the zero account for a node that has none.
func (l *ledger) account(node string) account {
	if i := l.find(node); i >= 0 {
		return l.accounts[i]
	}
	return account{}
}

func (l *ledger) find(node string) int {
	return slices.IndexFunc(l.accounts, func(a account) bool { return a.node == node })
}

func (l *ledger) live(incarnation Incarnation) *account {
	for i := range l.accounts {
		if incarnation != 0 && l.accounts[i].incarnation == incarnation {
			return &l.accounts[i]
		}
	}
	return nil
}

// admit runs an entry's records and returns what the state machine is to see of them.
// Beginnings and ends come first wherever they stand, so an end fences its whole entry.
func (l *ledger) admit(records []byte) (entry Entry, err error) {
	end := func(a *account) {
		if a != nil && a.incarnation != 0 {
			entry.Ended = append(entry.Ended, a.incarnation)
			a.incarnation, a.applied = 0, 0
		}
	}
	err = eachRecord(records, func(kind recordKind, body *cursor) {
		switch kind {
		case recordBegin:
			attempt, level := body.uint64(), body.uint32()
			if a := l.open(string(body.rest)); attempt > a.attempt {
				end(a)
				l.last++
				a.attempt, a.level, a.incarnation = attempt, level, l.last
			}
		case recordEnd:
			end(l.live(Incarnation(body.uint64())))
		case recordSkipIDs:
			entry.SkipIDs = body.uint64()
		case recordForget:
			if i := l.find(string(body.rest)); i >= 0 {
				end(&l.accounts[i])
				l.accounts = slices.Delete(l.accounts, i, i+1)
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
		if from != nil && (sequence == from.applied+1 || faults.NoDedup() && sequence <= from.applied) {
			from.applied = max(from.applied, sequence)
			entry.Batches = append(entry.Batches, Batch{From: from.incarnation, Commands: body.commands()})
		}
	})
	return entry, err
}

func (l *ledger) open(node string) *account {
	if l.find(node) < 0 {
		l.accounts = append(l.accounts, account{node: node})
	}
	return &l.accounts[l.find(node)]
}

func (l *ledger) encode() []byte {
	const roomPerAccount = 48
	data := append(make([]byte, 0, (len(l.accounts)+1)*roomPerAccount), ledgerFormat)
	data = order.AppendUint64(data, uint64(l.last))
	for _, a := range l.accounts {
		data = append(binary.AppendUvarint(data, uint64(len(a.node))), a.node...)
		data = order.AppendUint64(data, a.attempt)
		data = order.AppendUint32(data, a.level)
		data = order.AppendUint64(data, uint64(a.incarnation))
		data = order.AppendUint64(data, a.applied)
	}
	return data
}

func decodeLedger(data []byte) (ledger, error) {
	if len(data) == 0 {
		return ledger{}, nil
	}
	fields := cursor{rest: data}
	if format := fields.uint8(); format != ledgerFormat {
		return ledger{}, fmt.Errorf("the stored ledger is in format %d, and this build reads %d; run a newer Sluice", format, ledgerFormat)
	}
	l := ledger{last: Incarnation(fields.uint64())}
	for len(fields.rest) > 0 {
		l.accounts = append(l.accounts, account{
			node: string(fields.sized()), attempt: fields.uint64(), level: fields.uint32(),
			incarnation: Incarnation(fields.uint64()), applied: fields.uint64(),
		})
	}
	if fields.err != nil {
		return ledger{}, fmt.Errorf("the stored ledger: %w", fields.err)
	}
	return l, nil
}
