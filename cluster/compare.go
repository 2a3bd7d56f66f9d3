package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/digest"
	"github.com/sluicemq/sluice/cluster/faults"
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

func (n *Host) answerDigests(_ context.Context, text []byte) ([]byte, error) {
	var request digestsRequest
	if err := json.Unmarshal(text, &request); err != nil {
		return nil, err
	}
	samples := n.replica.digests.Encode(request.From, min(max(request.Limit, 0), compareSamples))
	return json.Marshal(digestsReply{samples, n.health.disputed.Load()})
}

func (n *Host) askDigests(request func(id string) digestsRequest) map[raft.ServerID]digestsReply {
	return gather(n.ctx, n.members(), probeTimeout, func(ctx context.Context, id string) (reply digestsReply, err error) {
		text, _ := json.Marshal(request(id)) // numbers cannot fail
		if text, err = n.calls.Call(ctx, id, topicDigests, text); err == nil {
			err = json.Unmarshal(text, &reply)
		}
		return reply, err
	})
}

// comparison is one node's side of comparing what the replicas made of each entry.
type comparison struct {
	*Host
	compared map[string]uint64 // how far, by node
	// suspect is the first entry that is known to differ, until that is settled.
	suspect *datadir.Dispute
	since   time.Time
}

// compareReplicas writes nothing while the replicas agree.
func (n *Host) compareReplicas() {
	c := comparison{Host: n, compared: map[string]uint64{}, suspect: n.health.disputed.Load()}
	for pause(n.ctx, compareInterval) {
		if len(n.members()) < 2 && c.suspect == nil || faults.Without(faults.Comparison) {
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

func (c *comparison) look() {
	compared := maps.Clone(c.compared)
	replies := c.askDigests(func(id string) digestsRequest {
		if id == c.id {
			return digestsRequest{}
		}
		return digestsRequest{From: compared[id] + 1, Limit: compareSamples}
	})
	maps.DeleteFunc(c.compared, func(id string, _ uint64) bool { _, isMember := c.member(id); return !isMember })
	for id, reply := range replies {
		odd, through := c.replica.digests.Compare(digest.Decode(reply.Samples))
		c.compared[string(id)] = max(through, compared[string(id)])
		if odd != nil {
			own, _ := c.replica.digests.At(odd.Index)
			c.raise(&datadir.Dispute{Index: odd.Index, Digests: map[string]uint32{c.id: own, string(id): odd.Sum}})
		}
		c.raise(reply.Dispute)
	}
}

func (c *comparison) raise(dispute *datadir.Dispute) {
	if dispute != nil && (c.suspect == nil || dispute.Index < c.suspect.Index) {
		c.suspect, c.since = dispute, time.Now()
	}
}

// judge asks every member about the suspect entry. What a member once said stands while it is one.
func (c *comparison) judge() {
	index, sums := c.suspect.Index, maps.Clone(c.suspect.Digests)
	for id, reply := range c.askDigests(func(string) digestsRequest { return digestsRequest{From: index, Limit: 1} }) {
		_, said := sums[string(id)]
		if samples := digest.Decode(reply.Samples); !said && len(samples) == 1 && samples[0].Index == index {
			sums[string(id)] = samples[0].Sum
		}
	}
	maps.DeleteFunc(sums, func(id string, _ uint32) bool { _, isMember := c.member(id); return !isMember })
	var voters []string
	for _, voter := range votersOf(c.members()) {
		voters = append(voters, string(voter.ID))
	}
	c.suspect = &datadir.Dispute{Index: index, Digests: sums}
	disputed := c.health.disputed.Load() != nil
	switch verdict := digest.Tally(sums, voters, c.id); {
	case verdict == digest.Outvoted:
		_ = c.diverge(fmt.Sprintf("this replica applied entry %d differently from the majority", index)) // it stops the node
	case verdict == digest.Cleared:
		if c.suspect = nil; disputed {
			c.log.Warn("a majority of the replicas agrees again", "entry", index)
			c.record(nil)
		}
	case !disputed && time.Since(c.since) > disputeGrace:
		c.log.Error(disputeError(c.suspect).Error())
		c.record(c.suspect)
	}
}

func (c *comparison) record(dispute *datadir.Dispute) {
	c.health.disputed.Store(dispute)
	if err := c.dir.Update(func(i *datadir.Identity) { i.Dispute = dispute }); err != nil {
		c.fail(err)
	}
}

func disputeError(dispute *datadir.Dispute) error {
	return fmt.Errorf("the replicas differ from entry %d on and no majority agrees, so writes are refused; start any voter that "+
		"is down or, if none is, stop all and run `sluice cluster recover` on the one to keep", dispute.Index)
}
