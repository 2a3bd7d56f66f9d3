package tcp

import (
	"errors"
	"fmt"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/transport/wire"
)

type hotFrames struct {
	publish wire.Publish
	settle  wire.Settle
}

var errUnknownOp = errors.New("this node knows no such op after hello")

// translate makes the session's call for the loaded frame. An error refuses only that frame.
func (c *conn) translate(op wire.Op, hot *hotFrames) error {
	switch op {
	case wire.OpPublish:
		err := perform(c, &hot.publish, publish)
		hot.publish.Body, hot.publish.Headers = nil, nil
		return err
	case wire.OpSettle:
		return perform(c, &hot.settle, settle)
	case wire.OpCommit:
		return perform(c, new(wire.Commit), commit)
	case wire.OpConsume:
		return perform(c, new(wire.Consume), consume)
	case wire.OpAcquire:
		return perform(c, new(wire.Acquire), func(s *broker.Session, f *wire.Acquire) error {
			s.Acquire(broker.Request(f.ID), &broker.Acquire{Quotas: f.Quotas, Key: f.Key, N: f.N, Wait: f.Wait})
			return nil
		})
	case wire.OpRelease:
		return perform(c, new(wire.Release), func(s *broker.Session, f *wire.Release) error {
			s.Release(broker.Request(f.ID), broker.Release{Permit: f.Permit, Failed: f.Failed, Abandoned: f.Abandoned})
			return nil
		})
	case wire.OpCancel:
		return perform(c, new(wire.Cancel), func(s *broker.Session, f *wire.Cancel) error {
			s.Cancel(broker.Request(f.ID))
			return nil
		})
	case wire.OpRenew:
		return perform(c, new(wire.Renew), func(s *broker.Session, f *wire.Renew) error {
			s.Renew(broker.ConsumerID(f.Consumer))
			return nil
		})
	case wire.OpStop:
		return perform(c, new(wire.Stop), func(s *broker.Session, f *wire.Stop) error {
			s.Stop(broker.Request(f.ID), broker.ConsumerID(f.Consumer))
			return nil
		})
	case wire.OpUnsubscribe:
		return perform(c, new(wire.Unsubscribe), func(s *broker.Session, f *wire.Unsubscribe) error {
			s.Unsubscribe(broker.Request(f.ID), f.From, f.Durable)
			return nil
		})
	default:
		return errUnknownOp
	}
}

func perform[F wire.Frame](c *conn, frame F, call func(*broker.Session, F) error) error {
	if err := c.reader.Decode(frame); err != nil {
		return err
	}
	return call(c.session, frame)
}

func publish(s *broker.Session, f *wire.Publish) error {
	whenFull, err := whenFullOf(f.WhenFull)
	if err != nil {
		return err
	}
	s.Publish(broker.Request(f.ID), &broker.Publish{
		Sequence: broker.Sequence(f.Sequence), Message: messageOf(&f.Message),
		WhenFull: whenFull, FullTimeout: f.FullTimeout,
	})
	return nil
}

func commit(s *broker.Session, f *wire.Commit) error {
	whenFull, err := whenFullOf(f.WhenFull)
	if err != nil {
		return err
	}
	tx := &broker.Transaction{
		Sequence: broker.Sequence(f.Sequence), WhenFull: whenFull, FullTimeout: f.FullTimeout,
		Messages: make([]broker.Message, len(f.Messages)), Acks: make([]broker.Ack, len(f.Acks)),
	}
	for i := range f.Messages {
		tx.Messages[i] = messageOf(&f.Messages[i])
	}
	for i, ack := range f.Acks {
		tx.Acks[i] = broker.Ack{Consumer: broker.ConsumerID(ack.Consumer), Tag: ack.Tag}
	}
	s.Commit(broker.Request(f.ID), tx)
	return nil
}

func messageOf(m *wire.Message) broker.Message {
	var headers []broker.Header
	if len(m.Headers) > 0 {
		headers = make([]broker.Header, len(m.Headers))
	}
	for i, h := range m.Headers {
		headers[i] = broker.Header(h)
	}
	return broker.Message{
		Destination: m.To, Topic: m.Topic, Key: m.Key, Headers: headers, Body: m.Body,
		NonPersistent: m.NonPersistent, Priority: m.Priority, Delay: m.Delay, TTL: m.TTL, DedupID: m.DedupID,
	}
}

func whenFullOf(choice wire.WhenFull) (broker.WhenFull, error) {
	switch choice {
	case wire.ByPolicy:
		return broker.ByPolicy, nil
	case wire.Block:
		return broker.Block, nil
	case wire.Fail:
		return broker.Fail, nil
	default:
		return 0, fmt.Errorf("when_full is %.40q; use block or fail", choice)
	}
}

func consume(s *broker.Session, f *wire.Consume) error {
	sub := broker.Subscription{
		Source: f.From, Topic: f.Topic, Durable: f.Durable, Prefetch: f.Prefetch, Paced: f.Paced, Idle: f.Idle,
	}
	if f.Prefetch == wire.Unset {
		sub.Prefetch = broker.PrefetchByPolicy
	}
	s.Consume(broker.Request(f.ID), broker.ConsumerID(f.Consumer), sub)
	return nil
}

var verdicts = map[wire.Verdict]broker.Verdict{
	"":                broker.Done,
	wire.Done:         broker.Done,
	wire.Failed:       broker.Failed,
	wire.Hopeless:     broker.Hopeless,
	wire.Released:     broker.Released,
	wire.Postponed:    broker.Postponed,
	wire.KeyPostponed: broker.KeyPostponed,
}

func settle(s *broker.Session, f *wire.Settle) error {
	verdict, ok := verdicts[f.Verdict]
	if !ok {
		return fmt.Errorf("the verdict is %.40q; use done, failed, hopeless, released, postponed or key_postponed", f.Verdict)
	}
	settlement := &broker.Settlement{
		Consumer: broker.ConsumerID(f.Consumer), Verdict: verdict,
		Tags: f.Tags, UpTo: f.UpTo, Delay: f.Delay, Reason: f.Reason,
	}
	if f.Idle != wire.Unset {
		settlement.Progress = &broker.Progress{Taken: f.Taken, Idle: f.Idle}
	}
	s.Settle(broker.Request(f.ID), settlement)
	return nil
}
