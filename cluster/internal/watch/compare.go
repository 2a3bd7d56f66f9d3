package watch

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/digest"
	"github.com/sluicemq/sluice/cluster/internal/health"
	"github.com/sluicemq/sluice/cluster/internal/lifetime"
	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/internal/defence"
)

const (
	compareInterval = 500 * time.Millisecond
	// compareSamples bounds one answer.
	compareSamples = 1 << 15
	// disputeGrace is how long a difference may wait for the voter that settles it.
	disputeGrace = 2 * time.Second
)

type digestsRequest struct {
	From  uint64 `json:"from"`
	Limit int    `json:"limit"`
}

type digestsReply struct {
	Samples []byte           `json:"samples"`
	Dispute *datadir.Dispute `json:"dispute"`
}

// Comparison is one node's side of comparing what the replicas made of each entry.
type Comparison struct {
	ID      string
	Digests *digest.Ring
	Members func() roster.Roster
	// Diverged stops a node whose replica is outvoted.
	Diverged func(cause string) error

	Mesh   *mesh.Mesh
	Health *health.State
	Life   *lifetime.Lifetime
	Logger *slog.Logger

	compared map[string]uint64 // how far, by node
	// suspect is the first entry that is known to differ, until that is settled.
	suspect *datadir.Dispute
	since   time.Time
}

// Answer is the handler of mesh.TopicDigests.
func (c *Comparison) Answer(_ context.Context, text []byte) ([]byte, error) {
	var request digestsRequest
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	samples := c.Digests.Encode(request.From, min(max(request.Limit, 0), compareSamples))
	return json.Marshal(digestsReply{samples, c.Health.Dispute()})
}

func (c *Comparison) ask(request func(id string) digestsRequest) map[raft.ServerID]digestsReply {
	return mesh.Gather(c.Life.Context(), c.Members(), mesh.ProbeTimeout, func(ctx context.Context, id string) (reply digestsReply, err error) {
		text, _ := json.Marshal(request(id)) // numbers cannot fail
		if text, err = c.Mesh.Call(ctx, id, mesh.TopicDigests, text); err == nil {
			err = json.Unmarshal(text, &reply)
		}
		return reply, err
	})
}

// Run writes nothing while the replicas agree.
func (c *Comparison) Run() {
	c.compared, c.suspect = map[string]uint64{}, c.Health.Dispute()
	for c.Life.Sleep(compareInterval) {
		if len(c.Members()) < 2 && c.suspect == nil || defence.Without(defence.Comparison) {
			continue
		}
		if c.suspect == nil {
			c.look()
		}
		if c.suspect != nil {
			c.judge()
		}
	}
}

func (c *Comparison) look() {
	compared := maps.Clone(c.compared)
	replies := c.ask(func(id string) digestsRequest {
		if id == c.ID {
			return digestsRequest{}
		}
		return digestsRequest{From: compared[id] + 1, Limit: compareSamples}
	})
	maps.DeleteFunc(c.compared, func(id string, _ uint64) bool { return !c.Members().Has(id) })
	for id, reply := range replies {
		odd, through := c.Digests.Compare(digest.Decode(reply.Samples))
		c.compared[string(id)] = max(through, compared[string(id)])
		if odd != nil {
			own, _ := c.Digests.At(odd.Index)
			c.raise(&datadir.Dispute{Index: odd.Index, Digests: map[string]uint32{c.ID: own, string(id): odd.Sum}})
		}
		c.raise(reply.Dispute)
	}
}

func (c *Comparison) raise(dispute *datadir.Dispute) {
	if dispute != nil && (c.suspect == nil || dispute.Index < c.suspect.Index) {
		c.suspect, c.since = dispute, time.Now()
	}
}

// judge asks every member about the suspect entry. What a member once said stands while it is one.
func (c *Comparison) judge() {
	index, sums := c.suspect.Index, maps.Clone(c.suspect.Digests)
	for id, reply := range c.ask(func(string) digestsRequest { return digestsRequest{From: index, Limit: 1} }) {
		_, said := sums[string(id)]
		if samples := digest.Decode(reply.Samples); !said && len(samples) == 1 && samples[0].Index == index {
			sums[string(id)] = samples[0].Sum
		}
	}
	members := c.Members()
	maps.DeleteFunc(sums, func(id string, _ uint32) bool { return !members.Has(id) })
	var voters []string
	for _, voter := range members.Voters() {
		voters = append(voters, string(voter.ID))
	}
	c.suspect = &datadir.Dispute{Index: index, Digests: sums}
	disputed := c.Health.Dispute() != nil
	switch verdict := digest.Tally(sums, voters, c.ID); {
	case verdict == digest.Outvoted:
		_ = c.Diverged(fmt.Sprintf("this replica applied entry %d differently from the majority", index)) // it stops the node
	case verdict == digest.Cleared:
		if c.suspect = nil; disputed {
			c.Logger.Warn("a majority of the replicas agrees again", "entry", index)
			c.record(nil)
		}
	case !disputed && time.Since(c.since) > disputeGrace:
		c.Logger.Error(health.DisputeError(c.suspect).Error())
		c.record(c.suspect)
	}
}

func (c *Comparison) record(dispute *datadir.Dispute) {
	if err := c.Health.SetDispute(dispute); err != nil {
		c.Life.Fail(err)
	}
}
