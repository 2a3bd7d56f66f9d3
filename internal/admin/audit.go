package admin

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// The records in a page of the audit trail.
const (
	DefaultAuditLimit = 100
	MaxAuditLimit     = 1000
)

// AuditRecord is one administrative or destructive act, or some failed logins.
type AuditRecord struct {
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// User is empty for one who gave no name, and for a failed login.
	User     string `json:"user"`
	Address  string `json:"address"`
	Protocol string `json:"protocol"`
	Node     string `json:"node"`

	Action fsm.Verb `json:"action"`
	// Subject is the kind of thing that Target names.
	Subject fsm.Subject `json:"subject"`
	Target  string      `json:"target"`
	// Result is done, unfinished, failed, or the code of the error that stopped the act.
	Result  fsm.Result          `json:"result"`
	Details map[string]string   `json:"details,omitempty"`
	Counts  map[string]int64    `json:"counts,omitempty"`
	Changes []policy.Difference `json:"changes,omitempty"`
	// Omitted counts the details and changes for which the record had no room.
	Omitted int `json:"omitted,omitempty"`
}

// AuditPaging chooses a page. The zero value is the newest DefaultAuditLimit records.
type AuditPaging struct {
	// Before is the Next of the previous page.
	Before uint64
	Limit  int
}

// AuditPage is some records, newest first.
type AuditPage struct {
	Records []AuditRecord `json:"records"`
	// Next is 0 on the last page.
	Next uint64 `json:"next,omitempty"`
}

// List returns the records from a time on; the zero time leaves out none. One who runs the cluster
// sees them all. An admin of some names sees what anybody did to those queues and quotas, and to their settings.
func (c Audit) List(ctx context.Context, since time.Time, paging AuditPaging) (AuditPage, error) {
	page := AuditPage{Records: []AuditRecord{}}
	if paging.Limit < 0 || paging.Limit > MaxAuditLimit {
		return page, refusal.New(refusal.BadRequest, "a limit of %d is out of range; use 1 to %d, and ask for the next page", paging.Limit, MaxAuditLimit)
	}
	var trail iter.Seq[*fsm.AuditRecord]
	var may *auth.Permissions
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		if refused := p.NeedAny(access.Admin); refused != nil {
			return refused
		}
		trail, may = state.AuditTrail(), p
		return nil
	})
	if err != nil {
		return page, err
	}
	for r := range trail {
		if time.Unix(0, r.Time).Before(since) {
			break
		}
		if paging.Before != 0 && r.ID >= paging.Before {
			continue
		}
		if r = visiblePart(r, may); r == nil {
			continue
		}
		if n := len(page.Records); n == cmp.Or(paging.Limit, DefaultAuditLimit) {
			page.Next = page.Records[n-1].ID
			break
		}
		page.Records = append(page.Records, describeAct(r))
	}
	return page, nil
}

// visiblePart is nil if the user may see nothing of the record.
func visiblePart(r *fsm.AuditRecord, may *auth.Permissions) *fsm.AuditRecord {
	administers := func(name string) bool { return name != "" && may.Allows(access.Admin, destination.Name(name)) }
	switch {
	case administers(access.Everything), (r.Subject == fsm.OnQueue || r.Subject == fsm.OnQuota) && administers(r.Target):
		return r
	case r.Subject != fsm.OnPolicy:
		return nil
	}
	part := *r
	part.Differences = slices.DeleteFunc(slices.Clone(r.Differences), func(d policy.Difference) bool { return !administers(d.Name) })
	if len(part.Differences) == 0 {
		return nil
	}
	if !may.Allows(access.View, access.Everything) {
		hideSchedules(part.Differences)
	}
	return &part
}

// hideSchedules leaves only which of their settings changed. To see more takes the right to view a schedule's
// destination, and a record need not say what that was.
func hideSchedules(differences []policy.Difference) {
	for i := range differences {
		for _, side := range [...]**string{&differences[i].Old, &differences[i].New} {
			if differences[i].Section == policy.SchedulesSection && *side != nil {
				*side = new("(hidden)")
			}
		}
	}
}

func describeAct(r *fsm.AuditRecord) AuditRecord {
	record := AuditRecord{
		ID: r.ID, Time: time.Unix(0, r.Time).UTC(), User: r.By.User, Address: r.By.Address, Protocol: r.By.Protocol, Node: r.By.Node,
		Action: r.Verb, Subject: r.Subject, Target: r.Target, Result: cmp.Or(r.Result, "done"),
		Details: map[string]string{}, Counts: map[string]int64{}, Changes: r.Differences, Omitted: r.Omitted,
	}
	for _, v := range r.Values {
		record.Details[v.Name] = v.Text
	}
	for _, count := range r.Counts {
		record.Counts[count.Name] = count.N
	}
	return record
}
