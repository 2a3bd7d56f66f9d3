package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

// redriveBatch is how many messages one entry redrives.
const redriveBatch = 4096

func checkKey(key string) error {
	if key == "" || len(key) > message.MaxKey {
		return refusal.New(refusal.BadRequest, "a key has from 1 to %d bytes, and this has %d; check what you pasted", message.MaxKey, len(key))
	}
	return nil
}

// Pause stops or resumes a queue's deliveries. Publishing goes on.
func (c Queues) Pause(ctx context.Context, name string, paused bool) error {
	return c.pause(ctx, &fsm.Manage{Queue: destination.Name(name)}, paused)
}

// PauseKey is Pause for one key, which need have no messages.
func (c Queues) PauseKey(ctx context.Context, name, key string, paused bool) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return c.pause(ctx, &fsm.Manage{Queue: destination.Name(name), Key: queue.Key(key)}, paused)
}

func (c Queues) pause(ctx context.Context, command *fsm.Manage, paused bool) error {
	if command.Action = fsm.Resume; paused {
		command.Action = fsm.Pause
	}
	_, err := c.manage(ctx, command)
	return err
}

// Delete removes a queue or a subscription with its messages, and stops its consumers.
func (c Queues) Delete(ctx context.Context, name string) error {
	_, err := c.manage(ctx, &fsm.Manage{Queue: destination.Name(name), Action: fsm.Delete})
	return err
}

// purgeAll needs no operation, as the queue swaps its backlog for an empty one.
func (c Messages) purgeAll(ctx context.Context, start *fsm.StartOperation, dryRun bool) (OperationInfo, error) {
	var answer fsm.Answer
	var err error
	info := OperationInfo{Action: start.Verb.String(), Queue: string(start.Queue), User: start.User, State: "done"}
	if dryRun {
		info.State = "dry_run"
		err = c.look(func(state fsm.View, _ *auth.Permissions) error {
			q, exists := state.Queue(start.Queue)
			if !exists {
				return fsm.NoQueue(start.Queue)
			}
			stats := q.Stats()
			answer.Moved, answer.Held, answer.Forgotten = stats.Ready+stats.Delayed+q.Returning(), stats.Unacked-q.Returning(), stats.Kept
			return nil
		})
	} else {
		answer, err = c.Queues().manage(ctx, &fsm.Manage{Queue: start.Queue, Action: fsm.Purge})
	}
	info.Done, info.Held, info.Forgotten, info.Matched = answer.Moved, answer.Held, answer.Forgotten, answer.Moved+answer.Held
	info.Total = info.Matched + info.Forgotten
	info.Examined = info.Total
	return info, err
}

// redriveInSteps sends back all that are ready, while a member of the cluster knows no operations.
func (c Messages) redriveInSteps(ctx context.Context, start *fsm.StartOperation) (OperationInfo, error) {
	q, err := c.Queues().Get(ctx, string(start.Queue))
	var seen, moved int64
	for err == nil && moved < q.Ready {
		var answer fsm.Answer
		answer, err = c.Queues().manage(ctx, &fsm.Manage{Queue: start.Queue, Action: fsm.Redrive, Limit: min(q.Ready-moved, redriveBatch)})
		seen, moved = seen+answer.Seen, moved+answer.Moved
		// Messages that were published here stay, and are seen again by each step.
		if answer.Seen == 0 || answer.Moved == 0 && seen >= q.Ready {
			break
		}
	}
	return OperationInfo{
		Action: start.Verb.String(), Queue: q.Name, User: start.User, State: "done",
		Examined: q.Ready, Total: q.Ready, Matched: q.Ready, Done: moved, Direct: q.Ready - moved,
	}, err
}

func (c Queues) manage(ctx context.Context, command *fsm.Manage) (fsm.Answer, error) {
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		refused := p.Need(access.Admin, command.Queue)
		// A subscription's name can be very long, but one that names nothing is kept from the log.
		if _, exists := state.Queue(command.Queue); refused == nil && !exists && len(command.Queue) > 4*destination.MaxLength {
			refused = refusal.New(refusal.NotFound, "there is no queue %.40q...; `sluice queue list` shows those there are", command.Queue)
		}
		return refused.OrNil()
	})
	if err != nil {
		return fsm.Answer{}, err
	}
	answer, err := c.command(ctx, command)
	return answer, c.hint(ctx, string(command.Queue), err)
}
