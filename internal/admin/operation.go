package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/operation"
	"github.com/sluicemq/sluice/internal/refusal"
)

var operationName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// Change asks for a purge, a redrive, a move or a replay.
type Change struct {
	Verb   fsm.OperationVerb
	Filter fsm.Filter
	// To is the queue that a move is to.
	To     string
	DryRun bool
	// Operation names it, so that the request can be repeated until it has ended. If it is empty the node picks a name.
	Operation string
	// Wait is how long to wait for its end. It goes on after that.
	Wait time.Duration
}

// OperationInfo says how far a change has come, or what it would do.
type OperationInfo struct {
	// Operation is empty for a dry run, and for a change that took one step.
	Operation string            `json:"operation,omitempty"`
	Action    string            `json:"action"`
	Queue     string            `json:"queue"`
	To        string            `json:"to,omitempty"`
	Filter    map[string]string `json:"filter,omitempty"`
	User      string            `json:"user,omitempty"`
	// State is running, done, stopped or dry_run.
	State   string    `json:"state"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Examined counts the messages looked at so far, of about Total.
	Examined int64 `json:"examined"`
	Total    int64 `json:"total"`
	// Matched is the sum of the next four. Done were acted on. The others stay, as consumers hold them, as they have
	// expired and were not asked for, or as they were published here and have no origin.
	Matched int64 `json:"matched"`
	Done    int64 `json:"done"`
	Held    int64 `json:"held"`
	Expired int64 `json:"expired"`
	Direct  int64 `json:"direct"`
	// Forgotten counts the acked messages that a purge took too.
	Forgotten int64 `json:"forgotten"`
	// Code and Message say why it was stopped.
	Code    refusal.Code `json:"code,omitempty"`
	Message string       `json:"message,omitempty"`
}

// Running reports whether it has yet to end.
func (o *OperationInfo) Running() bool { return o.State == "running" }

// Err is the refusal for one that was stopped.
func (o *OperationInfo) Err() error {
	if o.Code == "" {
		return nil
	}
	return refusal.New(o.Code, "the %s stopped after %d messages, and the rest are where they were: %s", o.Action, o.Done, o.Message)
}

func describeOperation(o *fsm.Operation) OperationInfo {
	left := o.Passed
	info := OperationInfo{
		Operation: o.Name, Action: o.Verb.String(), Queue: string(o.Queue), To: string(o.To), Filter: map[string]string{}, User: o.User,
		State: "done", Started: timeOf(o.Started), Ended: timeOf(o.Ended), Examined: max(o.Examined, o.Done), Total: o.Total,
		Matched: o.Done + left.Held + left.Expired + left.Direct, Done: o.Done, Held: left.Held, Expired: left.Expired, Direct: left.Direct,
		Forgotten: o.Forgotten, Code: o.Stopped,
	}
	for _, v := range o.Filter.Values() {
		info.Filter[v.Name] = v.Text
	}
	if o.Running() {
		info.State = "running"
	} else if o.Stopped != "" {
		info.State, info.Message = "stopped", whyStopped(o)
	}
	return info
}

func whyStopped(o *fsm.Operation) string {
	to := cmp.Or(o.To, o.Queue)
	switch {
	case o.Stopped == refusal.Canceled:
		return "it was cancelled"
	case o.Stopped == refusal.NotFound:
		return "its queue has been deleted"
	case o.Stopped == refusal.Overloaded:
		return "consumers gave back messages faster than it could follow; pause the queue, and run it again"
	case o.Stopped == refusal.BadRequest:
		return "the leader cannot read its filter; run it again once all nodes have the same version"
	case o.Limit == account.KeyMeter:
		return fmt.Sprintf("a key has reached the key_limit of queue %q; raise that or let it drain, and run this again", to)
	case o.Limit == account.QueueMeter:
		return fmt.Sprintf("queue %q is full; raise its limit or let it drain, and run this again", to)
	case o.Verb == fsm.MoveEach:
		return fmt.Sprintf("queue %q cannot be created, as the cluster has its limit of queues; delete some", to)
	}
	return "the cluster has no room for them, as `sluice usage` shows; make some, and run this again"
}

// Change acts on the messages of a queue that a filter chooses. One that is stopped, or still running after the
// wait, is no error.
func (c Messages) Change(ctx context.Context, name string, change Change) (OperationInfo, error) {
	start := &fsm.StartOperation{
		Name: cmp.Or(change.Operation, rand.Text()[:12]), User: c.identity.User,
		Queue: destination.Name(name), Verb: change.Verb, Filter: change.Filter, To: destination.Name(change.To),
	}
	if !operationName.MatchString(start.Name) {
		return OperationInfo{}, refusal.New(refusal.BadRequest, "%.80q cannot name an operation; use up to 64 letters, digits and . _ -", start.Name)
	}
	var begun, stepwise bool
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		earlier, _ := state.Operation(start.Name)
		begun, stepwise = earlier.StartOperation == *start, state.Level() >= codec.Stepwise
		if refused := p.Need(access.Admin, start.Queue); refused != nil || begun {
			return refused.OrNil()
		}
		return checkStart(state, p, start)
	})
	whole := change.Filter == fsm.Filter{}
	switch {
	case err != nil:
		return OperationInfo{}, c.Queues().hint(ctx, name, err)
	case whole && change.Verb == fsm.PurgeEach:
		return c.purgeAll(ctx, start, change.DryRun)
	case change.DryRun:
		o, err := operation.DryRun(ctx, c.replica, c.searcher, start)
		info := describeOperation(&o)
		info.Operation, info.State = "", "dry_run"
		return info, err
	case whole && change.Verb == fsm.RedriveEach && !stepwise:
		return c.redriveInSteps(ctx, start)
	case !begun:
		if _, err := c.command(ctx, start); err != nil {
			return OperationInfo{}, err
		}
	}
	return c.await(ctx, start.Name, change.Wait)
}

func checkStart(state fsm.View, p *auth.Permissions, start *fsm.StartOperation) error {
	q, exists := state.Queue(start.Queue)
	_, targetExists := state.Queue(start.To)
	switch err := operation.Check(start); {
	case err != nil:
		return err
	case !exists:
		return fsm.NoQueue(start.Queue)
	case start.Verb == fsm.ReplayEach && q.Policy().KeepAcked == 0:
		return refusal.New(refusal.BadRequest, "queue %q keeps no acked messages, so there is nothing to replay; "+
			"for the next time, set its keep_acked with `sluice queue set`", start.Queue)
	case start.Verb == fsm.ReplayEach && start.Queue.IsArchive(), start.To.IsArchive():
		return refusal.New(refusal.BadRequest, "what a topic keeps is only for retroactive consumers; name a queue or a subscription")
	case start.Verb != fsm.MoveEach && start.To == "":
		return nil
	case start.Verb != fsm.MoveEach || start.To == "":
		return refusal.New(refusal.BadRequest, "a move, and only a move, needs the queue that it is to; name that as `to`")
	case start.To == start.Queue:
		return refusal.New(refusal.BadRequest, "the messages are in %q already; name another queue", start.To)
	case !targetExists && (start.To.IsSubscription() || start.To.IsTemporary()):
		return refusal.New(refusal.BadRequest, "there is no %.300q to move them to, and only its consumer can make it; name another queue", start.To)
	case !targetExists && start.To.Check() != nil:
		return refusal.Invalid(start.To.Check())
	}
	return p.Need(access.Publish, start.To).OrNil()
}

func (c Messages) await(ctx context.Context, name string, wait time.Duration) (OperationInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	o, known := c.runner.Await(ctx, name)
	if !known {
		return OperationInfo{}, noOperation(name)
	}
	return describeOperation(&o), nil
}

func noOperation(name string) *refusal.Error {
	return refusal.New(refusal.NotFound, "there is no operation %.80q, or it ended long ago; `sluice operation list` shows those there are", name)
}

// Operations lists those on the queues that the caller administers, the latest first.
func (c Messages) Operations(ctx context.Context) (infos []OperationInfo, err error) {
	var all []fsm.Operation
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		all = nil
		for _, o := range state.Operations() {
			if p.Allows(access.Admin, o.Queue) {
				all = append(all, *o)
			}
		}
		return p.NeedAny(access.Admin).OrNil()
	})
	slices.SortFunc(all, func(a, b fsm.Operation) int { return cmp.Compare(b.Number, a.Number) })
	infos = make([]OperationInfo, len(all))
	for i := range all {
		infos[i] = describeOperation(&all[i])
	}
	return infos, err
}

// Operation describes one, once it has ended or the wait has.
func (c Messages) Operation(ctx context.Context, name string, wait time.Duration) (OperationInfo, error) {
	if _, err := c.find(ctx, name); err != nil {
		return OperationInfo{}, err
	}
	return c.await(ctx, name, wait)
}

// Cancel stops an operation where it is. One that has ended is left as it is.
func (c Messages) Cancel(ctx context.Context, name string) (OperationInfo, error) {
	o, err := c.find(ctx, name)
	if err != nil {
		return OperationInfo{}, err
	}
	if o.Running() {
		_, err := c.command(ctx, &fsm.AdvanceOperation{Name: name, Number: o.Number, Stop: refusal.Canceled})
		if err != nil && refusal.CodeOf(err) != refusal.NotFound {
			return OperationInfo{}, err
		}
	}
	return c.await(ctx, name, 0)
}

func (c Messages) find(ctx context.Context, name string) (o fsm.Operation, err error) {
	err = c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		var known bool
		if o, known = state.Operation(name); !known || !p.Allows(access.Admin, o.Queue) {
			return noOperation(name)
		}
		return nil
	})
	return o, err
}
