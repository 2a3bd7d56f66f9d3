package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	migrationPath = "/v1/migration"
	// requestTimeout outlasts a node's own bound on a request.
	requestTimeout = 90 * time.Second
	// outagePatience is how long the cluster may give no verdict, as during an election.
	outagePatience = 2 * time.Minute
	retryPause     = 100 * time.Millisecond
	// longestQuotaWait is the longest that a message waits for a publish quota before it is left behind.
	longestQuotaWait = 10 * time.Second
)

// API is the part of a *client.Client that a migration uses.
type API interface {
	Do(ctx context.Context, method, path string, body []byte) ([]byte, error)
}

// cluster is Sluice's side of a migration, with the checkpoint as it was last seen.
type cluster struct {
	api        API
	maxMessage int
	version    uint64
	checkpoint checkpoint
	// settled has what ActiveMQ is known to have let go of. The next checkpoint leaves it out.
	settled map[fingerprint]bool
}

// item is a message or a job on its way to the cluster.
type item struct {
	batch.Entry
	receipt
	// job is the id of a scheduled message.
	job string
	// sent says that a request with it has gone out in this run.
	sent bool
}

func codeOf(err error) refusal.Code {
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code(refused.Code)
	}
	return refusal.CodeOf(err)
}

// isVerdict reports whether the cluster has refused what was asked, rather than who asked or when.
func isVerdict(err error) bool {
	code := codeOf(err)
	cause := code.Info().Cause
	return code != "" && code != refusal.InUse && code != refusal.Canceled && cause != refusal.Node && cause != refusal.Access
}

// persist repeats a step while the cluster is changing its leader, or another migration gets in first.
func persist(ctx context.Context, step func() error) error {
	for deadline := time.Now().Add(outagePatience); ; {
		err := step()
		code := codeOf(err)
		if code == "" || isVerdict(err) || code.Info().Cause == refusal.Access || time.Now().After(deadline) || !pause(ctx, retryPause) {
			return err
		}
	}
}

// pause reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (c *cluster) request(ctx context.Context, method, path string, body []byte, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	document, err := c.api.Do(ctx, method, path, body)
	if err != nil {
		return err
	}
	return json.Unmarshal(document, answer)
}

func (c *cluster) post(ctx context.Context, b *batch.Batch) (answer batch.Stored, _ error) {
	body, err := b.Encode()
	if err != nil {
		return answer, err
	}
	err = c.request(ctx, http.MethodPost, migrationPath, body, &answer)
	return answer, err
}

// load reads the checkpoint. It may be out of date, which the next commit would find.
func (c *cluster) load(ctx context.Context) error {
	var stored batch.Checkpoint
	err := persist(ctx, func() error { return c.request(ctx, http.MethodGet, migrationPath, nil, &stored) })
	if err != nil {
		return fmt.Errorf("reading the cluster's checkpoint: %v", err) //nolint:errorlint // it must not pass for a verdict on a message
	}
	c.maxMessage, c.version, c.checkpoint = stored.MaxMessage, stored.Version, nil
	if stored.State == "" {
		return nil
	}
	return json.Unmarshal([]byte(stored.State), &c.checkpoint)
}

// create makes a queue or a subscription, and returns its name.
func (c *cluster) create(ctx context.Context, target batch.Target) (string, error) {
	var answer batch.Stored
	err := persist(ctx, func() (err error) {
		answer, err = c.post(ctx, &batch.Batch{Target: target})
		return err
	})
	return answer.Queue, err
}

// check says why the cluster would refuse a message, as far as that can be told without asking.
func (c *cluster) check(target batch.Target, e *batch.Entry) error {
	if len(e.Body) > c.maxMessage {
		return refusal.New(refusal.TooLarge, "the body has %d bytes, and the node takes at most %d; raise its --max-message", len(e.Body), c.maxMessage)
	}
	_, refused := e.Translate(target, "", time.Now())
	return refused.OrNil()
}

// commit stores those of the items that the cluster does not have yet, all or none. An outcome that is
// unknown is dealt with as a crash is: by reading the checkpoint.
func (c *cluster) commit(ctx context.Context, target batch.Target, items []*item) error {
	stale := false
	return persist(ctx, func() error {
		if stale {
			if err := c.load(ctx); err != nil {
				return err
			}
		}
		stale = true
		next, b := c.checkpoint.next(c.settled), &batch.Batch{Version: c.version + 1, Target: target}
		stored := next.index()
		for _, it := range items {
			if from, has := stored[it.Key]; has {
				it.From = from
			} else if !stored.sentTwice(&it.Entry) {
				it.sent, next, b.Entries = true, append(next, it.receipt), append(b.Entries, it.Entry)
			}
		}
		state, err := json.Marshal(next)
		if err != nil {
			return err
		}
		b.State = string(state)
		if _, err := c.post(ctx, b); err != nil {
			return err
		}
		c.version, c.checkpoint = b.Version, next
		clear(c.settled)
		return nil
	})
}

// store commits as many of the first items as it can, and counts them. With a count of 0, the error may be a
// verdict on the first. A refusal does not name its message, so ever fewer are tried.
func (c *cluster) store(ctx context.Context, target batch.Target, items []*item) (int, error) {
	for n, deadline := len(items), time.Now().Add(outagePatience); ; {
		err := c.commit(ctx, target, items[:n])
		switch {
		case err == nil:
			return n, nil
		case !isVerdict(err):
			return 0, err
		case time.Now().Before(deadline) && awaitQuota(ctx, err):
		case n == 1:
			return 0, err
		default:
			n /= 2
		}
	}
}

// awaitQuota reports false for any refusal but that of a quota which soon has room.
func awaitQuota(ctx context.Context, err error) bool {
	refused, ok := errors.AsType[*client.Error](err)
	return ok && codeOf(err) == refusal.QuotaExceeded && refused.RetryAfter > 0 && refused.RetryAfter <= longestQuotaWait && pause(ctx, refused.RetryAfter)
}

// settle takes note that ActiveMQ has let go of a message or a job.
func (c *cluster) settle(it *item) { c.settled[it.Key] = true }

// tidy writes the checkpoint without what is settled.
func (c *cluster) tidy(ctx context.Context) error {
	if len(c.settled) == 0 {
		return nil
	}
	return c.commit(ctx, batch.Target{}, nil)
}

// depths counts the messages in each of the cluster's queues and subscriptions.
func (c *cluster) depths(ctx context.Context) (map[string]int64, error) {
	var queues []struct {
		Name                    string
		Ready, Delayed, Unacked int64
	}
	err := persist(ctx, func() error { return c.request(ctx, http.MethodGet, "/v1/queues", nil, &queues) })
	depths := map[string]int64{}
	for _, q := range queues {
		depths[q.Name] = q.Ready + q.Delayed + q.Unacked
	}
	return depths, err
}
