package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/transport/openwire"
)

// maxQueues bounds the list. It is more than a cluster can have.
const maxQueues = 60_000

var errNoList = errors.New("ActiveMQ does not list its queues; name each with --queue, or let this user read its advisory topics")

// listQueues reads the advisory messages by which ActiveMQ tells a new subscriber of the queues that exist.
// The migration has a temporary queue, so a broker that tells of none has its advisories off.
func listQueues(ctx context.Context, broker *openwire.Client) (names []string, _ error) {
	topics := jmsmodel.Destination{Kind: jmsmodel.Topic, Name: "ActiveMQ.Advisory.Queue,ActiveMQ.Advisory.TempQueue"}
	k, err := broker.Consume(ctx, openwire.Source{From: topics}, maxQueues)
	if _, refused := errors.AsType[*openwire.Exception](err); refused {
		return nil, fmt.Errorf("%w (%s)", errNoList, err.Error())
	} else if err != nil {
		return nil, err
	}
	advised := 0
	for patience := settleTime; ; patience = 0 {
		r, err := k.Next(ctx, patience)
		if err != nil { // a lost connection fails Close too
			break
		}
		if advised++; r.Advised.Kind == jmsmodel.Queue && r.Advised.Name != "" {
			names = append(names, r.Advised.Name)
		}
	}
	if err := k.Close(ctx); err != nil {
		return nil, err
	}
	if advised == 0 || advised >= maxQueues {
		return nil, errNoList
	}
	unadvised, err := schedulersQueues(ctx, broker)
	return append(names, unadvised...), err
}

// schedulersQueues finds those that ActiveMQ's scheduler has sent to. It creates a queue without an advisory.
func schedulersQueues(ctx context.Context, broker *openwire.Client) ([]string, error) {
	all := openwire.Source{From: jmsmodel.Destination{Kind: jmsmodel.Queue, Name: ">"}, Browse: true, Selector: batch.JobID + " IS NOT NULL"}
	k, err := broker.Consume(ctx, all, batchMessages)
	if _, refused := errors.AsType[*openwire.Exception](err); refused {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A later pass sees further, once these have moved. A broker with no queue at all may not end the browse.
	names := map[string]bool{}
	for range prefetch {
		r, err := k.Next(ctx, 10*settleTime)
		if err != nil || k.Skip(r) != nil { // a lost connection fails Close too
			break
		}
		if r.Destination.Kind == jmsmodel.Queue {
			names[r.Destination.Name] = true
		}
	}
	return slices.Collect(maps.Keys(names)), k.Close(ctx)
}
