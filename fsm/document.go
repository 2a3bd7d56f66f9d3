package fsm

import (
	"encoding/json"
	"reflect"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// document is the stored policy, as JSON.
type document struct{ json string }

func (d *document) Code(c *codec.Coder) { codec.String(c, &d.json) }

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

	read policy.Change
}

// NewChangePolicy refuses a change that this release could not read back from the log.
func NewChangePolicy(change policy.Change) (*ChangePolicy, error) {
	encoded, err := json.Marshal(change)
	if err != nil {
		return nil, err
	}
	if _, err := policy.ReadChange(encoded); err != nil {
		return nil, err
	}
	return &ChangePolicy{Change: encoded}, nil
}

func (*ChangePolicy) kind() kind { return kindChangePolicy }

// Code lists the logged fields.
func (cmd *ChangePolicy) Code(c *codec.Coder) {
	if codec.Bytes(c, &cmd.Change); !c.Reading() {
		return
	}
	var err error
	if cmd.read, err = policy.ReadChange(cmd.Change); err != nil {
		c.Fail(codec.Newer("a change of policy: " + err.Error()))
	}
}

func (cmd *ChangePolicy) apply(m *Machine, from Address) {
	doc, stored, err := cmd.result(m.policy)
	if err != nil {
		m.reply(from, refusal.New(refusal.BadRequest, "%v", err))
		return
	}
	differences := policy.Diff(m.policy, doc)
	m.documents.Put(struct{}{}, &document{json: string(stored)})
	changedQuotas := m.retally(doc, differences)
	m.usePolicy(doc)
	for _, q := range m.queues.Select(everything) {
		resolved := doc.Resolve(queue.PolicyName(q.Name))
		if changedQuotas && len(resolved.DeliveryQuotas) > 0 || !reflect.DeepEqual(&resolved, q.Policy()) {
			m.editQueue(q.Name).SetPolicy(&m.env, resolved)
		}
	}
	for _, l := range m.lines.Select(everything) {
		m.serveLine(l.id)
	}
	m.answer(Answer{To: from, Differences: differences})
}

func (cmd *ChangePolicy) result(old *policy.Document) (doc *policy.Document, stored []byte, err error) {
	if doc, err = old.With(cmd.read); err != nil {
		return nil, nil, err
	}
	stored, err = json.Marshal(doc)
	return doc, stored, err
}

// retally starts, restamps or ends the tally of each quota that changed.
func (m *Machine) retally(doc *policy.Document, differences []policy.Difference) (changed bool) {
	for _, d := range differences {
		if d.Section != policy.QuotasSection {
			continue
		}
		changed = true
		switch _, exists := doc.Quotas[d.Name]; {
		case !exists:
			m.tallies.Delete(d.Name)
		case m.tallies.Peek(d.Name) == nil:
			m.tallies.Put(d.Name, &tally{quota: d.Name, since: m.env.Now})
		default:
			m.tallies.Edit(d.Name).since = m.env.Now
		}
	}
	return changed
}

func (m *Machine) usePolicy(doc *policy.Document) {
	m.policy = doc
	m.quotas = make(map[string]*quota, len(doc.Quotas))
	for name, q := range doc.Quotas {
		m.quotas[name] = &quota{name, q, q.Rule("")}
	}
	clear(m.routes)
}
