package special

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/special/advisory"
	"github.com/sluicemq/sluice/internal/special/scheduler"
	"github.com/sluicemq/sluice/internal/special/statistics"
)

// requestTimeout bounds a request, during which nothing else is read from its connection.
const requestTimeout = 5 * time.Minute

// Destinations is those of one node.
type Destinations struct {
	Advisor   *advisory.Advisor
	Scheduler *scheduler.Scheduler

	replica  *replica.Replica
	reporter *statistics.Reporter
}

// New comes before the replica's Start.
func New(r *replica.Replica, b *broker.Broker, logger *slog.Logger) *Destinations {
	directory := presence.NewDirectory(r, b.Parties())
	return &Destinations{
		Advisor: advisory.New(r, directory), Scheduler: scheduler.New(r, logger),
		replica: r, reporter: statistics.New(r, b, directory),
	}
}

// Run does their background work until ctx ends.
func (ds *Destinations) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { ds.Advisor.Run(ctx) })
	ds.Scheduler.Run(ctx)
	running.Wait()
}

// Sender is a logged-in client.
type Sender interface {
	User() string
	Permissions() *auth.Permissions
	// Reply stores replies as the client's own messages, and waits for the outcome.
	Reply([]message.Message) *refusal.Error
}

// Accept returns what the broker is to store for a message that a client has sent. That is nothing for a request, which
// has been carried out by then, whether or not it is part of a transaction.
func (ds *Destinations) Accept(ctx context.Context, from Sender, m *jmsmodel.Message) ([]message.Message, *refusal.Error) {
	switch r := roleOf(m.Destination); r {
	case ordinary:
		return ds.Scheduler.Translate(m, from.User(), time.Now())
	case management, figures:
		return nil, asRefusal(ds.serve(ctx, from, m, r))
	default:
		return nil, r.refusal(m.Destination)
	}
}

func (ds *Destinations) serve(ctx context.Context, from Sender, request *jmsmodel.Message, r role) error {
	if replyRole := roleOf(request.ReplyTo); replyRole != ordinary {
		return replyRole.refusal(request.ReplyTo)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Once an empty publish has been through the log, the replica has all that was confirmed, and the client's own earlier sends.
	answers, err := ds.replica.Submit(ctx, new(fsm.Publish))
	if err != nil {
		return err
	} else if answers[0].Refusal != nil {
		return refusal.NotNow("this node has lost touch with the cluster; ask another")
	}
	out := newReplies(request.ReplyTo, from)
	switch {
	case r == management:
		err = ds.Scheduler.Manage(ctx, from.Permissions(), request, out.add)
	case request.ReplyTo.Name == "":
		err = refusal.New(refusal.BadRequest, "the request for statistics has no JMSReplyTo; name a destination for the replies")
	default:
		err = ds.reporter.Report(ctx, from.Permissions(), request, out.add)
	}
	if err != nil {
		return err
	}
	return out.flush()
}

func asRefusal(err error) *refusal.Error {
	if refused, ok := errors.AsType[*refusal.Error](err); ok || err == nil {
		return refused
	}
	return refusal.New(refusal.OutcomeUnknown, "the request was cut short, and may have done part of its work; send it again: %v", err)
}
