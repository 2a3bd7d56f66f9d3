package admin

import (
	"context"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/selector"
	"github.com/sluicemq/sluice/queue"
)

// Migration takes in messages from ActiveMQ. It is for those who run the cluster.
type Migration struct{ *Caller }

// Migration is the cluster's side of `sluice migrate`.
func (c *Caller) Migration() Migration { return Migration{c} }

// Checkpoint says where migrations stand.
func (c Migration) Checkpoint(ctx context.Context) (document batch.Checkpoint, _ error) {
	err := c.read(ctx, func(state fsm.View, p *auth.Permissions) error {
		cp := state.Checkpoint()
		document = batch.Checkpoint{Version: cp.Version, State: cp.State, MaxMessage: c.broker.MaxMessage()}
		return p.NeedOver(access.Admin, access.Everything).OrNil()
	})
	return document, err
}

// Store creates the batch's target if need be, and stores its messages with its checkpoint.
func (c Migration) Store(ctx context.Context, b *batch.Batch) (batch.Stored, error) {
	c.Policy().awaitLevel(ctx)
	into, err := c.create(ctx, b.Target)
	if err != nil || b.Version == 0 && len(b.Entries) == 0 {
		return batch.Stored{Queue: string(into)}, err
	}
	migration := &broker.Migration{Checkpoint: fsm.Checkpoint{Version: b.Version, State: b.State}, Into: into, Reasons: map[int]string{}}
	now := time.Now()
	for i := range b.Entries {
		t, refused := b.Entries[i].Translate(b.Target, c.identity.User, now)
		if refused == nil && into == "" {
			refused = b.Entries[i].CheckZone()
		}
		if refused != nil {
			return batch.Stored{}, refused
		}
		if t.Dead {
			migration.Reasons[len(migration.Messages)] = t.Reason
		}
		migration.Messages = append(migration.Messages, t.Messages...)
	}
	_, err = c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Migrate(r, migration) })
	return batch.Stored{Queue: string(into)}, err
}

// create makes a target as its first consumer would. One that exists is left as it is.
func (c Migration) create(ctx context.Context, target batch.Target) (destination.Name, error) {
	name, refused := target.Name()
	if refused != nil {
		return "", refused
	}
	first := broker.Subscription{Source: name.Source(), Paced: true} // with no idle worker, it is sent nothing
	if name.IsSubscription() {
		first.Topic, first.Durable, first.Selects = true, string(name.Base()), true
		first.Selector = queue.NewSelector(target.Selector, selector.Strict)
	}
	exists := false
	err := c.look(func(state fsm.View, p *auth.Permissions) error {
		if refused := p.NeedOver(access.Admin, access.Everything); refused != nil {
			return refused
		}
		if !name.IsSubscription() && name.IsPattern() {
			standIns := state.StandIns(name)
			if len(standIns) != 1 {
				return refusal.New(refusal.BadRequest, "%q is a pattern, which can keep messages only as the consumer of one virtual topic; "+
					"apply the routes that `sluice import` gives", name)
			}
			name, first.Filter = standIns[0], func(*broker.Delivery) bool { return false } // nor from the queues that it covers
		}
		_, exists = state.Queue(name)
		return nil
	})
	if err != nil || name == "" || exists {
		return name, err
	}
	_, err = c.broker.Call(ctx, c.identity, func(s *broker.Session, r broker.Request) { s.Consume(r, 1, first) })
	return name, err
}
