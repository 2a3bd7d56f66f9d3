package migrate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/transport/openwire"
)

var schedulerTopic = jmsmodel.Destination{Kind: jmsmodel.Topic, Name: "ActiveMQ.Scheduler.Management"}

// replies is the conversation with ActiveMQ's scheduler, which answers to a temporary queue.
type replies struct {
	broker   *openwire.Client
	queue    jmsmodel.Destination
	consumer *openwire.Consumer
	// ahead is how far ActiveMQ's clock is ahead of ours at most, in milliseconds.
	ahead int64
}

func openReplies(ctx context.Context, broker *openwire.Client) (r *replies, err error) {
	r = &replies{broker: broker}
	if r.queue, err = broker.TemporaryQueue(ctx); err == nil {
		r.consumer, err = broker.Consume(ctx, openwire.Source{From: r.queue}, batchMessages)
	}
	if err == nil {
		err = r.readAll(ctx, func(*openwire.Received) error { return nil })
	}
	if err != nil {
		return nil, fmt.Errorf("using a temporary queue of ActiveMQ: %w", err)
	}
	return r, nil
}

// clock is no earlier than ActiveMQ's.
func (r *replies) clock() int64 { return time.Now().UnixMilli() + r.ahead }

// readAll reads what is in the queue. The scheduler does not mark its last reply, so a message of our own follows
// that, with the lowest priority. The time of its arrival sets the clock.
func (r *replies) readAll(ctx context.Context, visit func(*openwire.Received) error) (failure error) {
	end, sent := &jmsmodel.Message{Form: jmsmodel.Empty, Destination: r.queue}, time.Now().UnixMilli()
	if err := r.broker.Post(end); err != nil {
		return err
	}
	for {
		reply, err := r.consumer.Next(ctx, replyTimeout)
		if err == nil {
			err = r.consumer.Skip(reply)
		}
		switch {
		case err != nil:
			return err
		case reply.ID == end.ID:
			r.ahead = reply.BrokerIn - sent + 1
			return failure
		case failure == nil: // the rest must not be taken for the next request's
			failure = visit(reply)
		}
	}
}

func action(name string, arguments ...javaio.Entry) *jmsmodel.Message {
	return &jmsmodel.Message{
		Form: jmsmodel.Empty, Destination: schedulerTopic,
		Properties: append(arguments, javaio.Entry{Name: "AMQ_SCHEDULER_ACTION", Value: javaio.Text(name)}),
	}
}

// browse visits the jobs that are next due from one time to another, both included, in the order of those times.
func (r *replies) browse(ctx context.Context, from, to int64, visit func(*openwire.Received) error) error {
	request := action("BROWSE",
		javaio.Entry{Name: "ACTION_START_TIME", Value: javaio.Text(strconv.FormatInt(from, 10))},
		javaio.Entry{Name: "ACTION_END_TIME", Value: javaio.Text(strconv.FormatInt(to, 10))})
	request.ReplyTo = r.queue
	if err := r.broker.Send(ctx, request); err != nil {
		return err
	}
	return r.readAll(ctx, visit)
}

// countExpired counts the replies that ActiveMQ drops during a browse, because their time to live has passed since
// they were scheduled. Only an advisory message tells of them.
func (r *replies) countExpired(ctx context.Context, browse func() error) (count int64, _ error) {
	topic := jmsmodel.Destination{Kind: jmsmodel.Topic, Name: "ActiveMQ.Advisory.Expired.Queue." + r.queue.Name}
	k, err := r.broker.Consume(ctx, openwire.Source{From: topic}, prefetch)
	if _, refused := errors.AsType[*openwire.Exception](err); refused {
		return 0, browse()
	} else if err != nil {
		return 0, err
	}
	if err := browse(); err != nil {
		return 0, errors.Join(err, k.Close(ctx))
	}
	for ; ; count++ {
		if _, err := k.Next(ctx, 0); err != nil {
			return count, k.Close(ctx)
		}
	}
}

// remove returns once ActiveMQ will send none of the jobs again.
func (r *replies) remove(ctx context.Context, jobs []*item) error {
	requests := make([]*jmsmodel.Message, len(jobs))
	for i, it := range jobs {
		requests[i] = action("REMOVE", javaio.Entry{Name: batch.JobID, Value: javaio.Text(it.job)})
	}
	return r.broker.Send(ctx, requests...)
}
