package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	// progressEvery is how long one request waits for the end of an operation.
	progressEvery = time.Second
	// repeatPause separates the requests that find the cluster without a leader.
	repeatPause = 100 * time.Millisecond
)

// Result says how far a purge, a redrive, a move or a replay has come, or what it would do.
type Result struct {
	// Operation is its name in the cluster. A dry run has none, nor has a change that takes one step.
	Operation string `json:"operation,omitempty"`
	// State is running, done or dry_run.
	State string `json:"state"`
	// Examined counts the messages looked at so far, of about Total.
	Examined int64 `json:"examined"`
	Total    int64 `json:"total"`

	// Matched is the sum of the next four.
	Matched int64 `json:"matched"`
	// Done were acted on.
	Done int64 `json:"done"`
	// Held stay, as consumers hold them.
	Held int64 `json:"held"`
	// Expired stay, as the filter has neither Expired nor an ID.
	Expired int64 `json:"expired"`
	// Direct stay, as they were published to this queue and have no origin to be redriven to.
	Direct int64 `json:"direct"`
	// Forgotten counts the acked messages that a purge took too.
	Forgotten int64 `json:"forgotten"`
}

// ChangeOption is an option of Purge, Redrive, Move and Replay.
type ChangeOption func(*change)

// DryRun counts what the change would do, and changes nothing.
func DryRun() ChangeOption { return func(ch *change) { ch.dryRun = true } }

// OnProgress has f called about once a second until the change ends, on the caller's goroutine.
func OnProgress(f func(Result)) ChangeOption { return func(ch *change) { ch.onProgress = f } }

// Purge deletes the messages that the filter chooses, but for those that consumers hold.
//
// Like Redrive, Move and Replay it runs in the cluster as an operation, which outlasts a failover. If ctx ends or no
// node answers, the operation goes on, and the Result that comes with the error names it. With any error the
// Result has the last progress that was heard of.
//
// A purge of all messages takes one step instead, and is not repeated: if its node is lost, it returns [ErrOutcomeUnknown].
func (c *Client) Purge(ctx context.Context, queue string, f Filter, options ...ChangeOption) (Result, error) {
	ch, err := c.newChange(http.MethodDelete, queuePath(queue)+"/messages", f, options)
	switch {
	case err != nil:
		return Result{}, err
	case f.choosesAll() && !ch.dryRun:
		return ch.send(ctx)
	}
	return ch.run(ctx)
}

// Redrive sends dead letters back to the queues they came from. It runs as [Client.Purge] does.
func (c *Client) Redrive(ctx context.Context, queue string, f Filter, options ...ChangeOption) (Result, error) {
	ch, err := c.newChange(http.MethodPost, queuePath(queue)+"/redrive", f, options)
	if err != nil {
		return Result{}, err
	}
	result, err := ch.run(ctx)
	if errors.Is(err, ErrBadRequest) && result.State == "" && f == (Filter{All: true}) && !ch.dryRun {
		ch.query = nil // a node of the first release takes no parameter
		return ch.send(ctx)
	}
	return result, err
}

// Move puts messages in another queue. It runs as [Client.Purge] does.
func (c *Client) Move(ctx context.Context, queue, to string, f Filter, options ...ChangeOption) (Result, error) {
	ch, err := c.newChange(http.MethodPost, queuePath(queue)+"/move", f, options)
	if err != nil {
		return Result{}, err
	}
	ch.query.Set("to", to)
	return ch.run(ctx)
}

// Replay delivers again the acked messages that the queue's keep_acked holds. It runs as [Client.Purge] does.
func (c *Client) Replay(ctx context.Context, queue string, f Filter, options ...ChangeOption) (Result, error) {
	ch, err := c.newChange(http.MethodPost, queuePath(queue)+"/replay", f, options)
	if err != nil {
		return Result{}, err
	}
	return ch.run(ctx)
}

// CancelOperation stops a change where it is. What it has done stays done.
func (c *Client) CancelOperation(ctx context.Context, name string) error {
	_, err := c.Do(ctx, http.MethodDelete, "/v1/operations/"+url.PathEscape(name), nil)
	return err
}

// change is the request for a purge, a redrive, a move or a replay.
type change struct {
	client       *Client
	method, path string
	query        url.Values
	dryRun       bool
	onProgress   func(Result)
}

func (c *Client) newChange(method, path string, f Filter, options []ChangeOption) (*change, error) {
	if f.choosesAll() && !f.All {
		return nil, refuse(refusal.BadRequest, "the filter is empty, so it would choose every message; set one of its fields, or All")
	}
	ch := &change{client: c, method: method, path: path, query: f.query()}
	for _, option := range options {
		option(ch)
	}
	return ch, nil
}

// run repeats the request until the change has ended. The operation's name makes that safe on any node.
func (ch *change) run(ctx context.Context) (Result, error) {
	var last Result
	if ch.dryRun {
		ch.query.Set("dry_run", "true")
	} else {
		last.Operation = rand.Text()[:12]
		ch.query.Set("operation", last.Operation)
		ch.query.Set("wait", progressEvery.String())
	}
	for heard := time.Now(); ; {
		switch result, err := ch.send(ctx); {
		case err == nil && result.State != "running":
			return result, nil
		case err == nil:
			if last, heard = result, time.Now(); ch.onProgress != nil {
				ch.onProgress(result)
			}
		case last.State == "" && (errors.Is(err, ErrBadRequest) || errors.Is(err, ErrNotFound) || errors.Is(err, ErrPermissionDenied)):
			return Result{}, err // no operation is under way
		case !errors.Is(err, ErrOutcomeUnknown) && !errors.Is(err, ErrUnavailable):
			return last, err
		case time.Since(heard) >= ch.client.giveUpAfter || sleep(ctx, repeatPause) != nil:
			return last, refuse(refusal.OutcomeUnknown, "the change was not seen to end: %v", err).because(ctx.Err())
		}
	}
}

func (ch *change) send(ctx context.Context) (Result, error) {
	answer, err := ask[struct {
		Result
		Purged, Redriven int64
	}](ctx, ch.client, ch.method, ch.path, ch.query)
	if err == nil && answer.State == "" { // a node of the first release gives only the count
		done := cmp.Or(answer.Purged, answer.Redriven)
		return Result{State: "done", Matched: done, Done: done}, nil
	}
	return answer.Result, err
}
