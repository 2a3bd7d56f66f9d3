package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluicemq/sluice/cluster/internal/peer"
)

const (
	// leaderTimeout bounds a request to the leader when its context does not.
	leaderTimeout = 15 * time.Second
	leaderRetry   = 20 * time.Millisecond
)

// errAskAgain is a node's answer when the request is for whoever leads next.
const errAskAgain = peer.RemoteError("this node does not lead")

// askLeader puts a request to the leader, waiting for one and following it as it changes.
func (n *Host) askLeader(ctx context.Context, topic string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	for n.ctx.Err() == nil {
		if reign := n.reign.Load(); reign.leader != "" {
			reply, err := n.askDuring(ctx, reign, topic, request)
			var refusal peer.RemoteError
			if err == nil || errors.As(err, &refusal) && refusal != errAskAgain {
				return reply, err
			}
		}
		if !pause(ctx, leaderRetry) {
			return nil, fmt.Errorf("%w (%w)", ErrNoLeader, ctx.Err())
		}
	}
	return nil, n.stopped()
}

// askDuring gives up on a leader that has been replaced, as it may be frozen.
func (n *Host) askDuring(ctx context.Context, reign *reign, topic string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign.ctx, cancel)()
	return n.calls.Call(ctx, reign.leader, topic, request)
}

// asLeader makes a handler of work that only the leader can do. A failure that the end of
// the reign or of the call explains is for the next leader to try again.
func (n *Host) asLeader(work func(ctx context.Context, reign *reign, request []byte) ([]byte, error)) peer.Handler {
	return func(ctx context.Context, request []byte) ([]byte, error) {
		reign := n.leading()
		if reign == nil {
			return nil, errAskAgain
		}
		reply, err := work(ctx, reign, request)
		if err != nil && (n.leading() != reign || ctx.Err() != nil) {
			return nil, errAskAgain
		}
		return reply, err
	}
}

// CatchUp waits until this replica has applied all that was committed when it was called.
// It writes nothing to the log.
func (n *Host) CatchUp(ctx context.Context) error {
	reply, err := n.askLeader(ctx, topicCommit, nil)
	if err != nil {
		return err
	}
	commit := (&cursor{rest: reply}).uint64()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	if !n.replica.progress.await(ctx, func() bool { return n.replica.applied.Load() >= commit }) {
		return fmt.Errorf("%w (%w)", errCatchingUp, context.Cause(ctx))
	}
	return nil
}

// answerCommit gives the last index, once that is committed and a majority of voters has said
// that there is no later term. The commit index would not do, as a follower may apply an entry
// before the leader hears that it has it. Raft's VerifyLeader would count non-voters, and
// replies already on their way.
// In an open reign the index is past Raft's no-op, so it is one that a replica sees.
func (n *Host) answerCommit(ctx context.Context, reign *reign, _ []byte) ([]byte, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(reign.ctx, cancel)()
	commit := n.raft.LastIndex()
	if !n.replica.progress.await(ctx, func() bool { return n.raft.CommitIndex() >= commit }) {
		return nil, errAskAgain
	}
	voters := votersOf(n.members())
	loyal := make(chan bool, len(voters))
	for _, voter := range voters {
		go func() {
			r, err := n.probe(string(voter.ID))
			loyal <- err == nil && r.Term == reign.term
		}()
	}
	needed := quorum(len(voters))
	for range voters {
		select {
		case yes := <-loyal:
			if yes {
				needed--
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if needed == 0 {
			return order.AppendUint64(nil, commit), nil
		}
	}
	return nil, errAskAgain
}
