package fsm

import (
	"encoding/json"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// document is the stored policy, as JSON.
type document struct{ json string }

func (d *document) Code(c *codec.Coder) { codec.String(c, &d.json) }

func openDocuments(s *store.Store) *store.Table[struct{}, document, *document] {
	return store.Resident(s, store.Policy, appendNothing, func(*document) struct{} { return struct{}{} }).Summed()
}

// parse works on a nil document too.
func (d *document) parse() (*policy.Document, error) {
	if d == nil {
		return new(policy.Document), nil
	}
	doc, err := policy.ReadDocument([]byte(d.json))
	if err != nil {
		return nil, codec.Newer(err.Error())
	}
	return doc, nil
}

// ChangePolicy edits the policy, wholly or not at all.
type ChangePolicy struct {
	// Change is a policy.Change, as JSON. One that policy.ReadChange fails on stops the replica.
	Change []byte
	// Zones has the time zones that the change names, or newer readings of those in use.
	Zones []account.Zone
	// IfTag, if set, has the change refused unless it is the Tag of the policy that it meets.
	IfTag string

	read policy.Change
}

// NewChangePolicy refuses a change with a bad name, or that this release could not read back from the log.
func NewChangePolicy(change policy.Change) (*ChangePolicy, error) {
	if err := change.Check(); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	read, err := policy.ReadChange(encoded)
	if err != nil {
		return nil, err
	}
	command := &ChangePolicy{Change: encoded, read: read}
	for _, name := range change.Set.Zones() {
		zone, err := policy.ReadZone(name)
		if err != nil {
			return nil, err
		}
		command.Zones = append(command.Zones, account.Zone(zone))
	}
	return command, nil
}

func (*ChangePolicy) kind() kind { return kindChangePolicy }

// Code lists the logged fields.
func (cmd *ChangePolicy) Code(c *codec.Coder) {
	codec.Bytes(c, &cmd.Change)
	codec.Added(c, codec.Stepwise, &cmd.IfTag, codec.String)
	if codec.AddedRecords(c, codec.Stepwise, &cmd.Zones); !c.Reading() {
		c.Require(cmd.read.Level())
		return
	}
	var err error
	if cmd.read, err = policy.ReadChange(cmd.Change); err != nil {
		c.Fail(codec.Newer("a change of policy: " + err.Error()))
	}
}

func (cmd *ChangePolicy) apply(m *Machine, from Address) {
	if cmd.IfTag != "" && cmd.IfTag != m.policy.Tag() {
		m.effects.reply(from, Outdated())
		return
	}
	doc, err := m.policy.Apply(cmd.read)
	if err != nil {
		m.effects.reply(from, refusal.New(refusal.BadRequest, "%v", err))
		return
	}
	old := m.policy
	differences := policy.Diff(old, doc)
	m.documents.Put(struct{}{}, &document{json: string(doc.JSON())})
	changedQuotas := m.accounts.Quotas.Retally(doc, differences)
	m.usePolicy(doc)
	m.accounts.Quotas.UseZones(cmd.Zones)
	m.effects.Work.items += len(cmd.Zones)
	m.revise(changedQuotas)
	m.schedules.follow(m, old, differences)
	m.effects.PolicyChanged = true
	m.upkeep.revise(differences)
	m.effects.answer(Answer{To: from, Differences: differences})
}

// Outdated is the refusal for a change that was made for an earlier policy.
func Outdated() *refusal.Error {
	return refusal.New(refusal.PolicyChanged, "somebody has changed the policy since it was read, so nothing was applied; read it again, and repeat the change")
}

func (m *Machine) usePolicy(doc *policy.Document) {
	m.policy = doc
	m.accounts.UsePolicy(doc)
	for _, name := range m.routes.UsePolicy(doc, &m.root.level) {
		m.upkeep.indexVacancy(m.queues.table.Peek(name))
	}
}
