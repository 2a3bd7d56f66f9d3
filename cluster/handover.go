package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// TransferLeader makes the named voter the leader or, if name is empty, any other voter.
func (n *Host) TransferLeader(ctx context.Context, name string) error {
	if err := n.CatchUp(ctx); err != nil {
		return err
	}
	from := n.reign.Load().leader
	var acceptable []raft.ServerID
	if name != "" {
		target, err := n.mustFind(name)
		if err != nil {
			return err
		}
		acceptable = append(acceptable, target.ID)
	} else {
		for _, voter := range votersOf(n.members()) {
			if string(voter.ID) != from {
				acceptable = append(acceptable, voter.ID)
			}
		}
	}
	request, err := json.Marshal(acceptable)
	if err == nil {
		_, err = n.askLeader(ctx, topicTransfer, request)
	}
	return err
}

// answerTransfer succeeds only on an acceptable leader, so its caller returns when the
// new leader is at work.
func (n *Host) answerTransfer(ctx context.Context, _ *reign, request []byte) ([]byte, error) {
	var acceptable []raft.ServerID
	if err := json.Unmarshal(request, &acceptable); err != nil || slices.Contains(acceptable, raft.ServerID(n.id)) {
		return nil, err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	heirs := slices.DeleteFunc(votersOf(n.members()), func(s raft.Server) bool { return !slices.Contains(acceptable, s.ID) })
	if len(heirs) == 0 {
		return nil, errors.New("only another voter can take over as leader; the cluster's status shows which nodes vote")
	}
	if err := n.handOver(ctx, heirs); err != nil {
		return nil, err
	}
	return nil, errAskAgain
}

// handOver passes leadership to one of the heirs. Raft's handover can stick if it has to
// wait, so the log is held still and an heir chosen that already has all of it.
func (n *Host) handOver(ctx context.Context, heirs []raft.Server) error {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	heirs = n.fitHeirs(ctx, heirs)
	unfit := errors.New("no voter that could take over as leader is healthy and caught up; try again when one is")
	in := n.intake.Load()
	if len(heirs) == 0 || in == nil {
		return unfit
	}
	defer in.hold(ctx)()
	for {
		heir, found := pick(heirs, func(s raft.Server) bool { return n.transport.Progress(s.ID).Match >= n.raft.LastIndex() })
		if found {
			n.log.Info("handing over leadership", "to", nameOf(heir))
			if err := n.settle(ctx, n.raft.LeadershipTransferToServer(heir.ID, heir.Address)); err != nil {
				return fmt.Errorf("node %s did not take over as leader (%w); try again", nameOf(heir), err)
			}
			return nil
		}
		if !pause(ctx, time.Millisecond) {
			return unfit
		}
	}
}

// fitHeirs waits until some of the heirs are ready and caught up, or none is left to wait for.
func (n *Host) fitHeirs(ctx context.Context, heirs []raft.Server) []raft.Server {
	for heirs = slices.Clone(heirs); len(heirs) > 0; {
		reports := n.probeAll(ctx, heirs, probeTimeout)
		heirs = slices.DeleteFunc(heirs, func(s raft.Server) bool {
			return string(s.ID) == n.id || reports[s.ID].Leaving || reports[s.ID].Integrity.Condition == Damaged || n.transport.Progress(s.ID).Gone
		})
		fit := slices.DeleteFunc(slices.Clone(heirs), func(s raft.Server) bool { return !reports[s.ID].Ready || !n.isCaughtUp(s) })
		if len(fit) > 0 || n.raft.State() != raft.Leader || !pause(ctx, leaderRetry) {
			return fit
		}
	}
	return nil
}
