package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

const (
	// catchUpWait is how long a read waits for this replica to reach the leader's commit. After
	// that it answers from what it has: an operator needs answers most when there is no leader.
	catchUpWait = time.Second
	// redriveBatch is how many messages one entry redrives.
	redriveBatch = 4096
)

// Caller makes single requests in one user's name, for protocols with no lasting connection.
// Its methods block, and their errors are *refusal.Error or the context's.
type Caller struct {
	broker *Broker
	identity
}

// As returns a Caller for a login.
func (b *Broker) As(ctx context.Context, login auth.Login) (*Caller, error) {
	id, err := b.authenticate(ctx, login)
	if err != nil {
		return nil, err
	}
	return &Caller{broker: b, identity: id}, nil
}

// ask makes one request in a session of its own, and waits for the reply.
func (c *Caller) ask(ctx context.Context, send func(*Session, Request)) (*Reply, error) {
	s, refused := c.openSession()
	if refused != nil {
		return new(Reply), refused
	}
	defer s.Close()
	send(s, 1)
	for {
		events, err := s.Events(ctx, nil)
		if ended, ok := errors.AsType[*refusal.Error](err); ok {
			return new(Reply), refusal.New(refusal.OutcomeUnknown, "%s. The request may or may not have taken effect", ended.Message)
		} else if err != nil {
			return new(Reply), err
		}
		for _, event := range events {
			if reply, ok := event.(*Reply); ok && reply.Err != nil {
				return reply, reply.Err
			} else if ok {
				return reply, nil
			}
		}
	}
}

func (c *Caller) openSession() (*Session, *refusal.Error) {
	b := c.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	if refused := b.unready(electionGrace); refused != nil {
		return nil, refused
	}
	return b.newSession(c.identity)
}

// command logs a command and waits for its answer.
func (c *Caller) command(ctx context.Context, command fsm.Command) (fsm.Answer, error) {
	answers := make(chan fsm.Answer, 1)
	_, err := c.ask(ctx, func(s *Session, request Request) {
		s.do(request, func() *refusal.Error {
			c.broker.propose(command, proposalFunc(func(a *fsm.Answer) {
				answers <- *a
				s.reply(&Reply{Request: request, Err: a.Refusal})
			}))
			return nil
		})
	})
	if err != nil {
		return fsm.Answer{}, err
	}
	return <-answers, nil
}

// read runs look on the replica, once that has caught up if it can.
func (c *Caller) read(ctx context.Context, look func(*fsm.Machine, *permissions) error) error {
	if c.broker.node.Sidelined() { // its replica is an empty stand-in
		return refusal.NotNow(c.broker.node.Unfit().Error())
	}
	c.broker.catchUp(ctx)
	return c.look(look)
}

// look runs on the replica as it is, with the caller's rights as they are there.
func (c *Caller) look(look func(*fsm.Machine, *permissions) error) error {
	return c.broker.inspect(func(m *fsm.Machine) error {
		rights, refused := c.broker.rightsOf(&c.identity)
		if refused != nil {
			return refused
		}
		return look(m, &permissions{c.login.User, rights})
	})
}

func (b *Broker) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	if leader, _ := b.node.Leader(); leader != "" {
		_ = b.node.CatchUp(ctx) // see catchUpWait
	}
}

// Publish stores one message. It never waits for room.
func (c *Caller) Publish(ctx context.Context, message Message) (Reply, error) {
	reply, err := c.ask(ctx, func(s *Session, request Request) { s.Publish(request, &Publish{Message: message}) })
	return *reply, err
}

// Acquire takes room in quotas. A permit lasts until it is released or its time is up.
func (c *Caller) Acquire(ctx context.Context, ask Acquire) (Grant, error) {
	ask.Detached = true
	reply, err := c.ask(ctx, func(s *Session, request Request) { s.Acquire(request, &ask) })
	return reply.Grant, err
}

// Release gives back a permit.
func (c *Caller) Release(ctx context.Context, release Release) error {
	_, err := c.ask(ctx, func(s *Session, request Request) { s.Release(request, release) })
	return err
}

// Purge discards a queue's ready and delayed messages, and counts them.
func (c *Caller) Purge(ctx context.Context, name string) (int64, error) {
	answer, err := c.manage(ctx, &fsm.Manage{Queue: name, Action: fsm.Purge})
	return answer.Moved, err
}

// Pause stops or resumes a queue's deliveries. Publishing goes on.
func (c *Caller) Pause(ctx context.Context, name string, paused bool) error {
	command := &fsm.Manage{Queue: name, Action: fsm.Resume}
	if paused {
		command.Action = fsm.Pause
	}
	_, err := c.manage(ctx, command)
	return err
}

// DeleteQueue removes a queue or a subscription with its messages, and stops its consumers.
func (c *Caller) DeleteQueue(ctx context.Context, name string) error {
	_, err := c.manage(ctx, &fsm.Manage{Queue: name, Action: fsm.Delete})
	return err
}

// Redrive sends the messages now ready in a dead-letter queue back to where they came from.
func (c *Caller) Redrive(ctx context.Context, name string) (moved int64, err error) {
	if err := c.require(ctx, access.Admin, name); err != nil {
		return 0, err
	}
	info, err := c.Queue(ctx, name)
	for seen := int64(0); err == nil && moved < info.Ready; {
		var answer fsm.Answer
		answer, err = c.manage(ctx, &fsm.Manage{Queue: name, Action: fsm.Redrive, Limit: min(info.Ready-moved, redriveBatch)})
		seen, moved = seen+answer.Seen, moved+answer.Moved
		// Messages that were published here stay, and are seen again by each step.
		if answer.Seen == 0 || answer.Moved == 0 && seen >= info.Ready {
			break
		}
	}
	return moved, err
}

func (c *Caller) manage(ctx context.Context, command *fsm.Manage) (fsm.Answer, error) {
	if len(command.Queue) > 4*queue.MaxNameLength {
		return fsm.Answer{}, refusal.Invalid(queue.CheckName(command.Queue))
	}
	if err := c.require(ctx, access.Admin, command.Queue); err != nil {
		return fsm.Answer{}, err
	}
	return c.command(ctx, command)
}

// Policy returns those of the cluster's settings that the caller may view, which must not be altered.
func (c *Caller) Policy(ctx context.Context) (doc *policy.Document, err error) {
	err = c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		doc = p.visible(m.Policy())
		return asError(p.needAny(access.View))
	})
	return doc, err
}

// QuotaRules returns the rules of every quota, for a gateway that must work out which apply.
// They must not be altered, or shown to its clients.
func (c *Caller) QuotaRules(ctx context.Context) (rules map[string]policy.Quota, err error) {
	err = c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		refused := p.needAny(access.Acquire)
		if refused == nil {
			rules = m.Policy().Quotas
		}
		return asError(refused)
	})
	return rules, err
}

// ChangePolicy edits the settings, wholly or not at all, and says what that changed.
func (c *Caller) ChangePolicy(ctx context.Context, change policy.Change, dryRun bool) ([]policy.Difference, error) {
	var old *policy.Document
	err := c.read(ctx, func(m *fsm.Machine, p *permissions) error {
		old = m.Policy()
		return asError(cmp.Or(p.needAny(access.Admin), p.needToChange(&change)))
	})
	if err != nil {
		return nil, err
	}
	changed, err := old.With(change)
	if err != nil {
		return nil, refusal.Invalid(err)
	}
	command, err := fsm.NewChangePolicy(change)
	if err != nil {
		return nil, refusal.Invalid(err)
	}
	if dryRun {
		return policy.Diff(old, changed), nil
	}
	answer, err := c.command(ctx, command)
	return answer.Differences, err
}
