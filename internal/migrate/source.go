package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/openwire"
)

const (
	// A batch ends with the message that reaches either bound.
	batchMessages = 500
	batchBytes    = 1 << 20
	// prefetch is large for the sake of the order. ActiveMQ puts what a consumer gives back behind whatever
	// others gave back before, so a migration that may be killed has to take all of that at once.
	prefetch = 10_000
	// maxCounted bounds a dry run's browse, for which ActiveMQ loads the messages into its memory.
	maxCounted = 100_000
	// browsePage is where ActiveMQ ends a browse of a queue that has a policy entry, unless that says otherwise.
	browsePage = 400

	// settleTime is the silence after which a source seems empty. If a browse then finds more, a queue is read
	// again with five times the patience, up to maxRounds in all.
	settleTime = 100 * time.Millisecond
	maxRounds  = 3
	// replyTimeout is how long ActiveMQ may pause in something that it is bound to finish.
	replyTimeout = 2 * time.Minute
)

// source is a queue or a durable subscription of ActiveMQ.
type source struct {
	*Counts
	openwire.Source
	created bool
}

func (s *source) target() batch.Target {
	return batch.Target{Destination: s.From, ClientID: s.ClientID, Durable: s.Durable, Selector: s.Selector}
}

// owns is false for what a queue with a wildcard in its name, as a virtual topic makes, delivers from other queues.
func (s *source) owns(r *openwire.Received) bool {
	return s.Kind == Durable || !s.From.BrokerName().IsPattern() || r.Destination == s.From
}

// prepare creates the source's counterpart, even if it is empty: a topic feeds only what exists.
func (m *migration) prepare(ctx context.Context, s *source) (err error) {
	if s.created {
		return nil
	}
	name, refused := s.target().Name()
	if s.Queue = string(name); refused != nil || m.DryRun {
		return refused.OrNil()
	}
	s.Queue, err = m.cluster.create(ctx, s.target())
	s.created = err == nil
	return err
}

func (m *migration) move(ctx context.Context, s *source) error {
	if s.Kind == Durable {
		return m.moveDurable(ctx, s)
	}
	if m.DryRun {
		if err := m.browse(ctx, s, maxCounted); err != nil || s.Left == 0 {
			return err
		}
		return m.prepare(ctx, s)
	}
	if err := m.browse(ctx, s, 1); err != nil {
		return err
	}
	for round, patience := 1, settleTime; s.Left > 0; round, patience = round+1, 5*patience {
		t := &turn{migration: m, source: s, patience: patience}
		err := m.prepare(ctx, s)
		if err == nil {
			err = t.run(ctx, m.broker)
		}
		if err := errors.Join(err, m.browse(ctx, s, prefetch)); err != nil {
			return err
		}
		if s.Left == 0 || len(s.Problems) > 0 || m.Follow || m.stopping.Err() != nil {
			break
		}
		if round == maxRounds {
			s.note("ActiveMQ keeps some messages for other consumers, or more keep coming; stop its consumers, and its producers or use --follow")
			break
		}
	}
	return nil
}

// browse counts up to limit of what a queue holds, with the messages that other consumers have not acked.
func (m *migration) browse(ctx context.Context, s *source, limit int64) error {
	k, err := m.broker.Consume(ctx, openwire.Source{From: s.From, Browse: true}, int(min(limit, batchMessages)))
	if err != nil {
		return err
	}
	var seen int64
	for s.Left = 0; s.Left < limit && err == nil; seen++ {
		var r *openwire.Received
		if r, err = k.Next(ctx, replyTimeout); err != nil {
			break
		}
		if s.owns(r) {
			m.count(s, r)
		}
		err = k.Skip(r)
	}
	if s.Partial = s.Left == limit || seen == browsePage; err != nil && !errors.Is(err, openwire.ErrBrowseEnd) {
		return err
	}
	return k.Close(ctx)
}

// count is for a message that stays. A dry run says whether it would have to.
func (m *migration) count(s *source, r *openwire.Received) {
	if s.Left++; m.DryRun {
		if err := m.check(s, r); err != nil {
			s.refuse(r, err)
		}
	}
}

func (m *migration) check(s *source, r *openwire.Received) error {
	if r.Fault != nil {
		return r.Fault
	}
	return m.cluster.check(s.target(), &batch.Entry{Message: r.Message})
}

func (s *source) refuse(r *openwire.Received, why error) {
	s.note(fmt.Sprintf("message %.200s: %v", r.ID, why))
}

// moveDurable reads a subscription under its own client id. ActiveMQ cannot browse one.
func (m *migration) moveDurable(ctx context.Context, s *source) error {
	if err := m.prepare(ctx, s); err != nil {
		return err
	}
	broker, err := m.dial(ctx, s.ClientID)
	if isTaken(err) {
		s.note("its client is connected to ActiveMQ; stop that, or point it at the cluster")
		return nil
	} else if err != nil {
		return err
	}
	defer broker.Close()
	// With other terms than it has, the subscription would be emptied. Nobody can change them while we have the id.
	current, err := m.From.Durables(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(current, s.Source) {
		s.note("it has been changed or deleted in ActiveMQ; run the migration again")
		return nil
	}
	s.Left = 0
	t := &turn{migration: m, source: s, patience: 5 * settleTime}
	if m.Follow {
		t.patience = settleTime
	}
	err = t.run(ctx, broker)
	s.Partial = s.Left >= prefetch
	return err
}

// turn is one consumer's time with a source. What it does not ack stays in ActiveMQ.
type turn struct {
	*migration
	*source
	patience time.Duration
	consumer *openwire.Consumer
	// closed says that the rest is only counted: the cluster has no room, or time is up.
	closed bool
	// stalled has the groups of which a message was refused. The later ones must not overtake it.
	stalled map[string]bool
}

func (t *turn) run(ctx context.Context, broker *openwire.Client) (err error) {
	if t.consumer, err = broker.Consume(ctx, t.Source, prefetch); err != nil {
		return err
	}
	t.stalled = map[string]bool{}
	began := t.replies.clock()
	for more := true; more; {
		var received []*openwire.Received
		if received, err = t.gather(ctx); err == nil {
			err = t.deal(ctx, received)
		}
		if err != nil || len(received) == 0 {
			break
		}
		// Producers that are still at work must not keep the other sources waiting, or the run from ending.
		late := received[len(received)-1].BrokerIn > began && len(received) < batchMessages && t.Kind == Queue
		overtime := t.replies.clock()-began > followTurn.Milliseconds() && (t.Follow || received[0].BrokerIn > began && len(received) < batchMessages)
		more = !late && !overtime
	}
	return errors.Join(err, t.consumer.Close(ctx))
}

// gather returns what comes within the turn's patience, and nothing if the source seems empty.
func (t *turn) gather(ctx context.Context) (received []*openwire.Received, _ error) {
	deadline := time.Now().Add(t.patience)
	for size := 0; len(received) < batchMessages && size < batchBytes; {
		r, err := t.consumer.Next(ctx, time.Until(deadline))
		if errors.Is(err, openwire.ErrIdle) {
			break
		} else if err != nil {
			return nil, err
		}
		received, size = append(received, r), size+r.Size
	}
	return received, nil
}

// deal moves what it can of a batch, in order.
func (t *turn) deal(ctx context.Context, received []*openwire.Received) error {
	received = slices.DeleteFunc(slices.Clone(received), func(r *openwire.Received) bool { return !t.owns(r) })
	for len(received) > 0 {
		items := t.admit(received)
		if len(items) == 0 {
			t.leave(received[0], t.check(t.source, received[0]))
			received = received[1:]
			continue
		}
		n, err := t.cluster.store(ctx, t.target(), items)
		if isVerdict(err) {
			t.leave(received[0], err)
			received = received[1:]
			continue
		}
		if err == nil {
			err = t.consumer.Ack(ctx, received[:n])
		}
		if err != nil {
			return err
		}
		for _, it := range items[:n] {
			t.cluster.settle(it)
		}
		t.took(t.Counts, items[:n])
		received = received[n:]
	}
	return nil
}

// admit returns the first messages, up to one that has to stay.
func (t *turn) admit(received []*openwire.Received) (items []*item) {
	t.closed = t.closed || t.DryRun || t.stopping.Err() != nil
	for _, r := range received {
		if t.closed || t.stalled[r.Group] || t.check(t.source, r) != nil {
			break
		}
		it := &item{Entry: batch.Entry{Message: r.Message}}
		it.Key = messageFingerprint(key(t.Kind, t.Name), &it.Entry)
		items = append(items, it)
	}
	return items
}

// leave counts a message that stays, for a reason of its own or none. A want of room holds back all that follow.
func (t *turn) leave(r *openwire.Received, why error) {
	if t.Left++; why == nil {
		return
	}
	if cause := codeOf(why).Info().Cause; cause == refusal.Storage || cause == refusal.Quota {
		t.closed = true
		t.note(fmt.Sprintf("%v; the rest stays in ActiveMQ, in order", why))
		return
	}
	if t.refuse(r, why); r.Group != "" && !t.stalled[r.Group] {
		t.stalled[r.Group] = true
		t.note(fmt.Sprintf("the later messages of group %.80q stay behind it", r.Group))
	}
}

// took counts items that the cluster has and ActiveMQ no longer has.
func (m *migration) took(c *Counts, items []*item) {
	for _, it := range items {
		if c.Taken++; it.sent {
			c.Stored++
		}
	}
	m.taken += len(items)
	m.OnProgress(c)
}
