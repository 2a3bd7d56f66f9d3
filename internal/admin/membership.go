package admin

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
)

// membershipTimeout bounds a change of members or of leader.
const membershipTimeout = 30 * time.Second

// Status describes the nodes. It needs no leader.
func (c Cluster) Status(ctx context.Context) (cluster.Status, error) {
	if err := c.look(func(_ fsm.View, p *auth.Permissions) error { return p.NeedAny(access.View).OrNil() }); err != nil {
		return cluster.Status{}, err
	}
	return c.replica.Host().Status(ctx), nil
}

// RemoveNode takes a node out of the cluster for good, unless that would break the quorum.
func (c Cluster) RemoveNode(ctx context.Context, name string) error {
	return c.changeMembers(ctx, "remove_node", name, c.replica.Group().Remove)
}

// TransferLeader makes the named voter the leader or, with no name, any other.
func (c Cluster) TransferLeader(ctx context.Context, name string) error {
	return c.changeMembers(ctx, "transfer_leader", name, c.replica.Group().TransferLeader)
}

func (c Cluster) changeMembers(ctx context.Context, verb fsm.Verb, name string, change func(context.Context, string) error) error {
	if err := c.requireAdminAndLeader(ctx); err != nil {
		return err
	}
	return c.perform(ctx, fsm.Act{Verb: verb, Subject: fsm.OnNode, Target: name}, func(*fsm.Act) error {
		ctx, cancel := context.WithTimeout(ctx, membershipTimeout)
		defer cancel()
		return membershipRefusal(ctx, change(ctx, name))
	})
}

func membershipRefusal(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, group.ErrNoSuchNode):
		return refusal.New(refusal.NotFound, "%v", err)
	case ctx.Err() != nil || errors.Is(err, group.ErrNoLeader) || errors.Is(err, cluster.ErrClosed):
		return refusal.New(refusal.OutcomeUnknown, "%v; `sluice cluster status` shows whether it took effect", err)
	default:
		return refusal.Invalid(err)
	}
}

// Backup writes a consistent copy of the state, as group.Group.Backup does.
func (c Cluster) Backup(ctx context.Context, w io.Writer) error {
	if err := c.requireAdminAndLeader(ctx); err != nil {
		return err
	}
	return c.perform(ctx, fsm.Act{Verb: "backup", Subject: fsm.OnNode, Target: c.replica.Name()}, func(*fsm.Act) error {
		err := c.replica.Group().Backup(ctx, w)
		if errors.Is(err, datadir.ErrDamaged) && c.replica.Host().Lone() {
			return refusal.New(refusal.Damaged, "%v; this node's log says what can be saved", err)
		}
		return err
	})
}

func (c Cluster) requireAdminAndLeader(ctx context.Context) error {
	if err := c.RequireAdmin(ctx); err != nil {
		return err
	}
	return c.broker.Accepting()
}
