package account

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Caller says who awaits the answer to a Request: a node incarnation, and that node's own number for it.
type Caller struct{ Owner, Ticket uint64 }

// Request asks for room in several quotas, all charged or none.
type Request struct {
	Quotas    []string
	Key, User string
	N         int64
	// Patience is how long the caller will wait, on a waitlist or for a leaky bucket's slot. Its
	// node withdraws it from the waitlist when that is over.
	Patience time.Duration
	// Detached makes a permit last for its quota's permit_ttl instead of its node's life.
	Detached bool
}

// Grant is what a Request obtained, and the state of the quota that has least left.
type Grant struct {
	// Permit is what to release afterwards; 0 if there is nothing to give back.
	Permit uint64
	// Delay is how long until a leaky bucket's slot starts.
	Delay time.Duration

	// Limit is 0 if none of the quotas has a count to report.
	Quota            string
	Limit, Remaining int64
	Reset            time.Duration
}

// Code lists the logged fields.
func (r *Request) Code(c *codec.Coder) {
	codec.Slice(c, &r.Quotas, codec.String)
	codec.String(c, &r.Key)
	codec.String(c, &r.User)
	codec.Int(c, &r.N)
	codec.Int(c, &r.Patience)
	codec.Bool(c, &r.Detached)
}

// NoQuota is the refusal for a quota that does not exist.
func NoQuota(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no quota %q; create it with `sluice quota set NAME --rate 100/s`", name)
}
