package broker

import (
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

// watchEvery is the grain of timeouts, recalls and probes.
const watchEvery = 10 * time.Millisecond

// watch does the local work that only the passing of time calls for.
func (b *Broker) watch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if unfit := b.node.Unfit(); unfit != nil {
		b.endSessions(refusal.NotNow(unfit.Error()))
		return
	}
	if leader, since := b.node.Leader(); leader == "" && since > leaderlessLimit {
		b.endSessions(refusal.NotNow("the cluster has had no leader for " + leaderlessLimit.String() +
			"; check that a majority of the nodes are running and can reach each other"))
		return
	}
	b.now = b.node.Now()
	b.admission.serveLines()
	b.admission.expire()
	for _, c := range b.consumers {
		c.watch()
	}
}
