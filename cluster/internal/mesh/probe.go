package mesh

import (
	"context"
	"encoding/json"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/raftlog"
)

const (
	// probePatience is how long a probe is kept going, and the others how long it is waited for.
	probePatience = 5 * time.Second
	ProbeTimeout  = time.Second
	// PollTimeout is for a probe that an election waits on.
	PollTimeout = 250 * time.Millisecond
)

// Report is what a node says of itself when probed.
type Report struct {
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

	Integrity health.Integrity `json:"integrity"`
	// Sidelined says that the node has no log to speak for.
	Sidelined bool `json:"sidelined"`
}

// LogEnd is the last entry that the node holds.
func (r Report) LogEnd() raftlog.End { return raftlog.End{Term: r.LastTerm, Index: r.LastIndex} }

// Probe asks a node for its report, and sets our clock by it.
// It takes no context, because giving up on a call closes its connection. On a starved
// machine short timeouts would bring a storm of handshakes, which starves it further.
func (m *Mesh) Probe(id string) (r Report, err error) {
	ctx, cancel := context.WithTimeout(m.config.Life.Context(), probePatience)
	defer cancel()
	clock := m.config.Clock
	asked, wasSettled := clock.Now(), clock.Settled()
	reply, err := m.Call(ctx, id, TopicProbe, nil)
	if err == nil {
		err = json.Unmarshal(reply, &r)
	}
	if err != nil {
		return r, err
	}
	if r.Now != 0 {
		clock.Settle(r.Now)
		if wasSettled && r.Leading && !m.config.IsLeader() {
			clock.HoldBack(asked - r.Now)
		}
	}
	m.reports.Store(id, r)
	return r, nil
}

// ProbeAll returns the reports that arrive in time, by node id. A node that has yet to
// answer an earlier probe is not sent another.
func (m *Mesh) ProbeAll(ctx context.Context, nodes roster.Roster, timeout time.Duration) map[raft.ServerID]Report {
	return Gather(ctx, nodes, timeout, func(ctx context.Context, id string) (Report, error) {
		select {
		case result := <-m.probing.DoChan(id, func() (any, error) { return m.Probe(id) }):
			return result.Val.(Report), result.Err
		case <-ctx.Done():
			return Report{}, ctx.Err()
		}
	})
}

// LastReport is what a node said when it last answered.
func (m *Mesh) LastReport(id string) (Report, bool) {
	stored, _ := m.reports.Load(id)
	last, known := stored.(Report)
	return last, known
}
