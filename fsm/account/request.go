package account

import (
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Caller says who awaits the answer to a Request: a node incarnation, and that node's own number for it.
type Caller struct{ Owner, Ticket uint64 }

// Request asks for room in several quotas, all charged or none.
type Request struct {
	Quotas    []string
	Key, User string
	N         int64
	// Parts, if there are any, has for each of Quotas what stands in for Key and N.
	Parts []Part
	// Patience is how long the caller will wait, on a waitlist or for a leaky bucket's slot. Its
	// node withdraws it from the waitlist when that is over.
	Patience time.Duration
	// Detached makes a permit last for its quota's permit_ttl instead of its node's life.
	Detached bool
	// Reserve makes the costs estimates, which the release of the permit corrects.
	Reserve bool
	Hint    PlanHint
	Call    Call
}

// Part is what a Request asks of one quota. An N of 0 is granted if anything is left.
type Part struct {
	Key string
	N   int64
}

// Code lists the logged fields.
func (p *Part) Code(c *codec.Coder) {
	codec.String(c, &p.Key)
	codec.Int(c, &p.N)
}

// Part is what r asks of the quota at an index.
func (r *Request) Part(i int) Part {
	if i < len(r.Parts) {
		return r.Parts[i]
	}
	return Part{r.Key, r.N}
}

// Grant is what a Request obtained, and the state of the counter that has least left.
type Grant struct {
	// Permit is what to release afterwards; 0 if there is nothing to give back. It is Detached if it
	// ends by time, and not with its node.
	Permit   uint64
	Detached bool
	// Delay is how long until a leaky bucket's slot starts.
	Delay time.Duration

	// Limit is 0 if none of the quotas has a count to report.
	Quota, Key       string
	Rate             limits.Rate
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
	codec.AddedRecords(c, codec.Stepwise, &r.Parts)
	codec.Added(c, codec.Stepwise, &r.Reserve, codec.Bool)
	codec.AddedRecord(c, codec.Stepwise, &r.Hint)
	codec.AddedRecord(c, codec.Stepwise, &r.Call)
}
