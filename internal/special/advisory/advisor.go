package advisory

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

// Advisor makes the advisories for one node's subscribers.
type Advisor struct {
	replica  *replica.Replica
	witness  *witness
	follower *follower
	// held is the bytes of all the feeds.
	held atomic.Int64
}

// New comes before the replica's Start.
func New(r *replica.Replica, d *presence.Directory) *Advisor {
	return &Advisor{replica: r, witness: newWitness(r), follower: newFollower(d)}
}

// Run works until ctx ends.
func (a *Advisor) Run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { a.witness.run(ctx) })
	a.follower.run(ctx)
	running.Wait()
}

// Subscribe starts a feed of advisory topics, which begins with what exists. It misses nothing that happens after it has
// returned. The URL is where the subscriber is connected to.
func (a *Advisor) Subscribe(ctx context.Context, may *auth.Permissions, topics jmsmodel.Destination, url string) (*Feed, error) {
	members, refused := topics.Members()
	if refused != nil {
		return nil, refused
	}
	f := &Feed{advisor: a, may: may, url: url, changed: make(chan struct{}, 1), lastID: jmsmodel.MessageID{Connection: "ID:" + rand.Text()}}
	for _, member := range members {
		var families []*family
		if families, refused = familiesOf(member.BrokerName(), may); refused != nil {
			return nil, refused
		}
		f.patterns, f.families = append(f.patterns, member.BrokerName()), append(f.families, families...)
	}
	if f.incidents() != 0 {
		a.replica.CatchUp(ctx) // or it would tell of what happened before
		a.witness.join(f)
	}
	if f.followsParties() {
		select {
		case <-a.follower.join(f):
		case <-ctx.Done():
			f.Close()
			return nil, refusal.NotNow("the connection is closing")
		}
	}
	return f, nil
}
