package group

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/mesh"
	"github.com/sluicemq/sluice/cluster/internal/peer"
	"github.com/sluicemq/sluice/cluster/internal/roster"
	"github.com/sluicemq/sluice/cluster/internal/wait"
)

const (
	// leaderTimeout bounds a request to the leader when its context does not.
	leaderTimeout = 15 * time.Second
	leaderRetry   = 20 * time.Millisecond
)

// errAskAgain is a node's answer when the request is for whoever leads next.
const errAskAgain = peer.RemoteError("this node does not lead")

// requests carries a node's questions to the leader, and has the leader answer them.
type requests struct {
	core    *core
	leaders *leaderTracker
	applier *applier
}

// askLeader puts a request to the leader, waiting for one and following it as it changes.
func (r *requests) askLeader(ctx context.Context, topic string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	for !r.core.Life.Over() {
		if l := r.leaders.current(); l.leader != "" {
			reply, err := r.askDuring(ctx, l, topic, request)
			var refusal peer.RemoteError
			if err == nil || errors.As(err, &refusal) && refusal != errAskAgain {
				return reply, err
			}
		}
		if !wait.Sleep(ctx, leaderRetry) {
			return nil, fmt.Errorf("%w (%w)", ErrNoLeader, ctx.Err())
		}
	}
	return nil, r.core.Life.Reason()
}

// askDuring gives up on a leader that has been replaced, as it may be frozen.
func (r *requests) askDuring(ctx context.Context, l *leadership, topic string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	return r.core.Mesh.Call(ctx, l.leader, topic, request)
}

// asLeader makes a handler of work that only the leader can do. A failure that the end of
// the term or of the call explains is for the next leader to try again.
func (r *requests) asLeader(work func(ctx context.Context, l *leadership, request []byte) ([]byte, error)) peer.Handler {
	return func(ctx context.Context, request []byte) ([]byte, error) {
		l := r.leaders.leading()
		if l == nil {
			return nil, errAskAgain
		}
		reply, err := work(ctx, l, request)
		if err != nil && (r.leaders.leading() != l || ctx.Err() != nil) {
			return nil, errAskAgain
		}
		return reply, err
	}
}

func (r *requests) catchUp(ctx context.Context) error {
	reply, err := r.askLeader(ctx, mesh.TopicCommit, nil)
	if err != nil {
		return err
	}
	var commit uint64
	if _, err := binary.Decode(reply, binary.BigEndian, &commit); err != nil {
		return fmt.Errorf("the leader's last index: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.core.Life.Context(), cancel)()
	if !r.applier.progress.Await(ctx, func() bool { return r.applier.applied.Load() >= commit }) {
		return fmt.Errorf("%w (%w)", errCatchingUp, context.Cause(ctx))
	}
	return nil
}

// answerCommit gives the last index, once that is committed and a majority of voters has said
// that there is no later term. The commit index would not do, as a follower may apply an entry
// before the leader hears that it has it. Raft's VerifyLeader would count non-voters, and
// replies already on their way.
// In an open term the index is past Raft's no-op, so it is one that a replica sees.
func (r *requests) answerCommit(ctx context.Context, l *leadership, _ []byte) ([]byte, error) {
	c := r.core
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	commit := c.raft.LastIndex()
	if !r.applier.progress.Await(ctx, func() bool { return c.raft.CommitIndex() >= commit }) {
		return nil, errAskAgain
	}
	voters := c.members().Voters()
	confirmed := make(chan bool, len(voters))
	for _, voter := range voters {
		go func() {
			report, err := c.Mesh.Probe(string(voter.ID))
			confirmed <- err == nil && report.Term == l.term
		}()
	}
	needed := roster.Quorum(len(voters))
	for range voters {
		select {
		case yes := <-confirmed:
			if yes {
				needed--
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if needed == 0 {
			return binary.BigEndian.AppendUint64(nil, commit), nil
		}
	}
	return nil, errAskAgain
}
