package tcp

import (
	"errors"
	"fmt"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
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
		return perform(c, new(wire.Acquire), acquire)
	case wire.OpRelease:
		return perform(c, new(wire.Release), release)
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
			s.Unsubscribe(broker.Request(f.ID), destination.Name(f.From), f.Durable)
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

func sequenceOf(s wire.Sequence) broker.Sequence {
	return broker.Sequence{Producer: s.Producer, Seq: s.Seq, Seen: s.Seen, Resent: s.Resent, Age: s.Age}
}

func publish(s *broker.Session, f *wire.Publish) error {
	patience, err := patienceOf(f.Patience)
	if err == nil {
		s.Publish(broker.Request(f.ID), &broker.Publish{Sequence: sequenceOf(f.Sequence), Message: f.Message, Patience: patience, Mixed: f.Mixed})
	}
	return err
}

func commit(s *broker.Session, f *wire.Commit) error {
	patience, err := patienceOf(f.Patience)
	if err != nil {
		return err
	}
	tx := &broker.Transaction{Sequence: sequenceOf(f.Sequence), Messages: f.Messages, Acks: make([]broker.Ack, len(f.Acks)), Patience: patience}
	for i, ack := range f.Acks {
		tx.Acks[i] = broker.Ack{Consumer: broker.ConsumerID(ack.Consumer), Tag: ack.Tag}
	}
	s.Commit(broker.Request(f.ID), tx)
	return nil
}

var whenFull = map[wire.WhenFull]broker.WhenFull{wire.ByPolicy: broker.ByPolicy, wire.Block: broker.Block, wire.Fail: broker.Fail}

func patienceOf(p wire.Patience) (broker.Patience, error) {
	choice, known := whenFull[p.WhenFull]
	if !known {
		return broker.Patience{}, fmt.Errorf("when_full is %.40q; use block or fail", p.WhenFull)
	}
	return broker.Patience{WhenFull: choice, FullTimeout: p.FullTimeout}, nil
}

func acquire(s *broker.Session, f *wire.Acquire) error {
	if len(f.Charges) > 0 && (len(f.Quotas) > 0 || f.Key != "" || f.N != 1) {
		return errors.New("charges stands in for quotas, key and n; give one or the other")
	}
	ask := &broker.Acquire{Quotas: f.Quotas, Key: f.Key, N: f.N, Wait: f.Wait, Reserve: f.Reserve, Caller: f.Caller, Seq: f.Seq, Resent: f.Resent}
	for _, charge := range f.Charges {
		ask.Quotas, ask.Parts = append(ask.Quotas, charge.Quota), append(ask.Parts, broker.Part{Key: charge.Key, N: charge.N})
	}
	s.Acquire(broker.Request(f.ID), ask)
	return nil
}

func release(s *broker.Session, f *wire.Release) error {
	returned := broker.Release{Permit: f.Permit, Failed: f.Failed, Abandoned: f.Abandoned}
	for _, cost := range f.Costs {
		if cost.Used == wire.Unset {
			return errors.New("a cost has no field used; give it, even if it is 0")
		}
		returned.Costs = append(returned.Costs, broker.Cost{Quota: cost.Quota, N: cost.Used})
	}
	s.Release(broker.Request(f.ID), returned)
	return nil
}

func consume(s *broker.Session, f *wire.Consume) error {
	sub := broker.Subscription{
		Source: destination.Name(f.From), Topic: f.Topic, Durable: f.Durable, Prefetch: f.Prefetch, Paced: f.Paced, Idle: f.Idle,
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
