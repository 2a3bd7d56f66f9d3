package cluster

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// The cluster's own topics. Those of Handle are kept apart by topicPrefix.
const (
	topicProbe    = "probe"
	topicPledge   = "pledge"
	topicCommit   = "commit"
	topicRemove   = "remove"
	topicTransfer = "transfer"
	// topicDigests takes a new number whenever a build digests an entry differently. A node of
	// another build then has no answer, and is left out of the comparison.
	topicDigests = "digests/1"
	topicPrefix  = "/"
)

const (
	// probePatience is how long a probe is kept going, and the rest how long it is waited for.
	probePatience     = 5 * time.Second
	probeTimeout      = time.Second
	clockProbeTimeout = 500 * time.Millisecond
	// askTimeout bounds AskAll when its context does not.
	askTimeout = 5 * time.Second
)

// report is what a node says of itself when probed.
type report struct {
	ID      string            `json:"id"`
	Name    string            `json:"name"`
	Version string            `json:"version"`
	Tags    map[string]string `json:"tags"`
	Level   uint32            `json:"level"`

	Term      uint64 `json:"term"`
	LastIndex uint64 `json:"last_index"`
	LastTerm  uint64 `json:"last_term"`
	Applied   uint64 `json:"applied"`
	// Now is log time, or 0 while the node only guesses it.
	Now int64 `json:"now"`

	Members    []raft.ServerID `json:"members"`
	Voters     int             `json:"voters"`
	Admitted   bool            `json:"admitted"`
	Voter      bool            `json:"voter"`
	Leading    bool            `json:"leading"`
	LostLeader bool            `json:"lost_leader"`
	Ready      bool            `json:"ready"`
	Leaving    bool            `json:"leaving"`

	Integrity Integrity `json:"integrity"`
	// Sidelined says that the node has no log to speak for.
	Sidelined bool `json:"sidelined"`
}

// sound is true of a node that does not know of conditions.
func (r report) sound() bool { return r.Integrity.Condition == Sound || r.Integrity.Condition == "" }

func (r report) logEnd() logEnd { return logEnd{r.LastTerm, r.LastIndex} }

func (n *Host) report() report {
	r := report{
		ID: n.id, Name: n.config.Name, Version: n.config.Version, Tags: n.config.Tags, Level: n.config.Level,
		Term: n.raft.CurrentTerm(), Applied: n.replica.applied.Load(), Admitted: n.dir.Identity().Admitted || n.sidelined != nil,
		Leading: n.leading() != nil, LostLeader: n.hasLostLeader() && !n.abstains(), Ready: n.Ready() == nil, Leaving: n.leaving.Load(),
		Voters: len(votersOf(n.members())), Integrity: n.Integrity(), Sidelined: n.sidelined != nil,
	}
	r.LastIndex, r.LastTerm = n.entries.Last()
	if newest := n.snapshots.Newest(); newest.Index > r.LastIndex {
		r.LastIndex, r.LastTerm = newest.Index, newest.Term
	}
	if n.clock.settled.Load() {
		r.Now = n.clock.now()
	}
	for _, member := range n.members() {
		r.Members = append(r.Members, member.ID)
		r.Voter = r.Voter || string(member.ID) == n.id && member.Suffrage == raft.Voter
	}
	return r
}

// leading returns this node's reign once it is open, and otherwise nil.
func (n *Host) leading() *reign {
	if reign := n.reign.Load(); reign.leader == n.id && reign.open.Load() && n.raft.State() == raft.Leader && !n.isolated() {
		return reign
	}
	return nil
}

func (n *Host) answerProbe(context.Context, []byte) ([]byte, error) { return json.Marshal(n.report()) }

// probe asks a node for its report, and sets our clock by it.
// It takes no context, because giving up on a call closes its connection. On a starved
// machine short timeouts would bring a storm of handshakes, which starves it further.
func (n *Host) probe(id string) (r report, err error) {
	ctx, cancel := context.WithTimeout(n.ctx, probePatience)
	defer cancel()
	asked, wasSettled := n.clock.now(), n.clock.settled.Load()
	reply, err := n.calls.Call(ctx, id, topicProbe, nil)
	if err == nil {
		err = json.Unmarshal(reply, &r)
	}
	if err != nil {
		return r, err
	}
	if r.Now != 0 {
		n.clock.settle(r.Now)
		if wasSettled && r.Leading && n.raft.State() != raft.Leader {
			n.clock.holdBack(asked - r.Now)
		}
	}
	n.reports.Store(id, r)
	return r, nil
}

// probeAll returns the reports that arrive in time, by node id. A node that has yet to
// answer an earlier probe is not sent another.
func (n *Host) probeAll(ctx context.Context, nodes []raft.Server, timeout time.Duration) map[raft.ServerID]report {
	return gather(ctx, nodes, timeout, func(ctx context.Context, id string) (report, error) {
		select {
		case result := <-n.probing.DoChan(id, func() (any, error) { return n.probe(id) }):
			return result.Val.(report), result.Err
		case <-ctx.Done():
			return report{}, ctx.Err()
		}
	})
}

// gather asks all nodes at once and leaves out those that fail.
func gather[Reply any](ctx context.Context, nodes []raft.Server, timeout time.Duration,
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

// Handle sets this node's answer to AskAll on a topic. It may be called before Start.
func (n *Host) Handle(topic string, h func(context.Context, []byte) ([]byte, error)) {
	n.topics.Handle(topicPrefix+topic, h)
}

// AskAll puts a request to every member, this one too, and returns the replies by node
// name. It leaves out nodes that cannot be reached or return an error, and writes nothing.
func (n *Host) AskAll(ctx context.Context, topic string, request []byte) map[string][]byte {
	named := map[string][]byte{}
	if !n.started.Load() {
		return named
	}
	nodes := n.membersAndSelf()
	replies := gather(ctx, nodes, askTimeout, func(ctx context.Context, id string) ([]byte, error) {
		return n.calls.Call(ctx, id, topicPrefix+topic, request)
	})
	for _, node := range nodes {
		if reply, answered := replies[node.ID]; answered {
			named[nameOf(node)] = reply
		}
	}
	return named
}
