package fsm

import (
	"cmp"
	"encoding/binary"
	"iter"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// The bounds of the audit trail, which stays in memory. It has room of its own and not a part of the
// metadata limit: a full cluster must record the purge that empties it, and records must block no producer.
const (
	maxAuditRecords = 16384
	maxAuditBytes   = 8 << 20
	// auditRecordWeight is what a record weighs beside its text, so the bound in bytes is also the one in records.
	auditRecordWeight = maxAuditBytes / maxAuditRecords
	// maxStrangerBytes is the most that failed logins hold, since anybody can cause them.
	maxStrangerBytes = maxAuditBytes / 8
)

// FailedLogin is the verb of the only act that needs no login.
const FailedLogin Verb = "failed_login"

// AuditRecord is one act in the trail. A stored one is replaced, never changed.
type AuditRecord struct {
	// ID counts up from 1.
	ID uint64
	// Time is log time.
	Time int64
	By   Actor
	Act
}

// Code lists the stored fields.
func (r *AuditRecord) Code(c *codec.Coder) {
	c.Require(codec.Stepwise)
	codec.Int(c, &r.ID)
	codec.Int(c, &r.Time)
	r.By.Code(c)
	r.Act.Code(c)
}

func (r *AuditRecord) weight() int {
	weight := auditRecordWeight + r.Act.weight()
	for _, text := range r.By.texts() {
		weight += len(*text)
	}
	return weight
}

// auditLog is the trail. When it is full, whoever holds the most of it loses their oldest record. So a
// flood of acts pushes out the flooder's own, and leaves every other user an equal share.
type auditLog struct {
	m       *Machine
	records *store.Table[uint64, AuditRecord, *AuditRecord]
	// meter is what the table has charged by the end of an entry, and bytes the same at any moment.
	meter sat.Size
	bytes int
	// lastID is that of the newest record, which is never the one to go.
	lastID uint64

	strangers auditShare
	users     map[string]*auditShare
	// bySize has the shares that hold anything.
	bySize *btree.BTreeG[*auditShare]

	// draft takes the end of the act whose command is being applied, should it end at once.
	draft *Act
}

// auditShare is the records of one user, or those of all failed logins, oldest first.
type auditShare struct {
	ids   []uint64
	bytes int
}

// smallerShare lets the older lose a tie.
func smallerShare(a, b *auditShare) bool {
	return cmp.Or(cmp.Compare(a.bytes, b.bytes), cmp.Compare(b.ids[0], a.ids[0])) < 0
}

func openAuditLog(m *Machine) *auditLog {
	l := &auditLog{m: m, users: map[string]*auditShare{}, bySize: btree.NewG(16, smallerShare)}
	l.records = store.Resident(m.store, store.AuditLog, binary.BigEndian.AppendUint64, func(r *AuditRecord) uint64 { return r.ID }).
		Ordered(cmp.Compare[uint64]).Summed().
		Metered(&l.meter, func(_ int, r *AuditRecord) int { return r.weight() })
	for _, r := range l.records.Sorted() {
		l.index(r)
	}
	l.meter = sat.SizeOf(l.bytes)
	return l
}

// current is the id that the record of the command being applied will have, or 0 if that is not in an
// Audited. A command whose act is Unfinished stores it, for end.
func (l *auditLog) current() uint64 {
	if l.draft == nil {
		return 0
	}
	return l.lastID + 1
}

// end gives a record its result, and replaces or adds counts by name. With the result Unfinished it
// notes progress. It does nothing for the id 0, or for a record that has been pushed out.
func (l *auditLog) end(id uint64, result Result, counts ...Count) {
	if id != 0 && id == l.current() {
		l.draft.end(result, counts)
	} else if old := l.records.Peek(id); old != nil {
		r := *old
		r.end(result, counts)
		l.records.Put(id, &r)
	}
}

func (l *auditLog) add(by Actor, act Act) (id uint64) {
	r := &AuditRecord{ID: l.lastID + 1, Time: l.m.root.Time, By: by.Bounded(), Act: act}
	weight, dropped := r.weight(), 0
	for ; r.Verb == FailedLogin && l.strangers.bytes > 0 && l.strangers.bytes+weight > maxStrangerBytes; dropped++ {
		l.dropOldest(&l.strangers)
	}
	for ; l.bytes > 0 && l.bytes+weight > maxAuditBytes; dropped++ {
		largest, _ := l.bySize.Max()
		l.dropOldest(largest)
	}
	l.m.env.Spent += (dropped + recordsPerStep - 1) / recordsPerStep
	l.records.Put(r.ID, r)
	l.index(r)
	return r.ID
}

func (l *auditLog) index(r *AuditRecord) {
	share := &l.strangers
	if r.Verb != FailedLogin {
		if share = l.users[r.By.User]; share == nil {
			share = new(auditShare)
			l.users[r.By.User] = share
		}
	}
	l.resize(share, append(share.ids, r.ID), r.weight())
	l.lastID = r.ID
}

func (l *auditLog) dropOldest(share *auditShare) {
	r := l.records.Peek(share.ids[0])
	l.records.Delete(r.ID)
	if l.resize(share, share.ids[1:], -r.weight()); len(share.ids) == 0 && share != &l.strangers {
		delete(l.users, r.By.User)
	}
}

func (l *auditLog) resize(share *auditShare, ids []uint64, change int) {
	if len(share.ids) > 0 {
		l.bySize.Delete(share)
	}
	share.ids, share.bytes, l.bytes = ids, share.bytes+change, l.bytes+change
	if len(share.ids) > 0 {
		l.bySize.ReplaceOrInsert(share)
	}
}

// AuditTrail lists the records as they are now, newest first. The list and its records stay good.
func (v View) AuditTrail() iter.Seq[*AuditRecord] {
	records := v.m.audit.records.Sorted()
	return func(yield func(*AuditRecord) bool) {
		for i := len(records) - 1; i >= 0 && yield(records[i]); i-- {
		}
	}
}
