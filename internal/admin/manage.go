package admin

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
)

// redriveBatch is how many messages one entry redrives.
const redriveBatch = 4096

// Purge discards a queue's ready and delayed messages, and counts them.
func (c Queues) Purge(ctx context.Context, name string) (int64, error) {
	answer, err := c.manage(ctx, &fsm.Manage{Queue: destination.Name(name), Action: fsm.Purge})
	return answer.Moved, err
}

// Pause stops or resumes a queue's deliveries. Publishing goes on.
func (c Queues) Pause(ctx context.Context, name string, paused bool) error {
	command := &fsm.Manage{Queue: destination.Name(name), Action: fsm.Resume}
	if paused {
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

// Redrive sends the messages now ready in a dead-letter queue back to where they came from.
func (c Queues) Redrive(ctx context.Context, name string) (moved int64, err error) {
	if err := c.require(ctx, access.Admin, name); err != nil {
		return 0, err
	}
	info, err := c.Get(ctx, name)
	for seen := int64(0); err == nil && moved < info.Ready; {
		var answer fsm.Answer
		answer, err = c.manage(ctx, &fsm.Manage{Queue: destination.Name(name), Action: fsm.Redrive, Limit: min(info.Ready-moved, redriveBatch)})
		seen, moved = seen+answer.Seen, moved+answer.Moved
		// Messages that were published here stay, and are seen again by each step.
		if answer.Seen == 0 || answer.Moved == 0 && seen >= info.Ready {
			break
		}
	}
	return moved, err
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
	return c.command(ctx, command)
}
