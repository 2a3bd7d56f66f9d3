package migrate

import "slices"

// maxProblems bounds those that are kept of one source.
const maxProblems = 10

// Kind is what a source is.
type Kind string

// The kinds.
const (
	Queue     Kind = "queue"
	Durable   Kind = "durable"
	Scheduler Kind = "scheduled"
	// Transactions is the prepared XA transactions, each of which counts as one message at least.
	Transactions Kind = "xa"
)

// Report is what a migration has done, or would do.
type Report struct {
	DryRun  bool      `json:"dry_run,omitempty"`
	Sources []*Counts `json:"sources"`
	// Unnamed lists the durable subscriptions that ActiveMQ has, and that were not asked for.
	Unnamed []string `json:"unnamed_durables,omitempty"`
}

// Counts is both sides of one source.
type Counts struct {
	Kind Kind `json:"kind"`
	// Name is the source's in ActiveMQ, and Queue is that in the cluster.
	Name  string `json:"name"`
	Queue string `json:"queue,omitempty"`

	// Taken counts those that this run removed from ActiveMQ. It stored Stored of them, and the cluster had
	// the rest from a run that was cut short.
	Taken  int64 `json:"taken"`
	Stored int64 `json:"stored"`
	// Left counts those that ActiveMQ showed at the end. If Partial is set it may have more.
	Left    int64 `json:"left"`
	Partial bool  `json:"partial,omitempty"`
	// Holds counts those in the cluster's Queue at the end.
	Holds int64 `json:"holds"`

	// Problems says why messages were left, or would be.
	Problems []string `json:"problems,omitempty"`
}

// note reports whether the problem is new.
func (c *Counts) note(problem string) bool {
	if len(c.Problems) >= maxProblems || slices.Contains(c.Problems, problem) {
		return false
	}
	c.Problems = append(c.Problems, problem)
	return true
}

// Complete reports whether all that was asked for has moved, or in a dry run could.
func (r *Report) Complete() bool {
	return !slices.ContainsFunc(r.Sources, func(c *Counts) bool { return len(c.Problems) > 0 || c.Left > 0 && !r.DryRun })
}
