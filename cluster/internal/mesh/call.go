package mesh

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/roster"
)

// The cluster's own topics. Released builds call them by these names.
const (
	TopicProbe    = "probe"
	TopicPromise  = "pledge"
	TopicCommit   = "commit"
	TopicRemove   = "remove"
	TopicTransfer = "transfer"
	TopicTick     = "tick"
	// TopicDigests takes a new number whenever a build digests an entry differently. A node of
	// another build then has no answer, and is left out of the comparison.
	TopicDigests = "digests/1"
	// TopicPrefix keeps the server's topics apart from those.
	TopicPrefix = "/"
)

// Call asks the node with the given id, which may be this one.
func (m *Mesh) Call(ctx context.Context, id, topic string, request []byte) ([]byte, error) {
	return m.calls.Call(ctx, id, topic, request)
}

// CallAll puts one request to all nodes, and returns the replies that come in time.
func (m *Mesh) CallAll(ctx context.Context, nodes roster.Roster, timeout time.Duration, topic string, request []byte) map[raft.ServerID][]byte {
	return Gather(ctx, nodes, timeout, func(ctx context.Context, id string) ([]byte, error) {
		return m.Call(ctx, id, topic, request)
	})
}

// Gather asks all nodes at once and leaves out those that fail.
func Gather[Reply any](ctx context.Context, nodes roster.Roster, timeout time.Duration,
	ask func(ctx context.Context, id string) (Reply, error),
) map[raft.ServerID]Reply {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	replies := map[raft.ServerID]Reply{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			if reply, err := ask(ctx, string(node.ID)); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies[node.ID] = reply
			}
		})
	}
	asking.Wait()
	return replies
}
