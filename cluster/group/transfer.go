package group

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/mesh"
)

func (m *membership) transferLeader(ctx context.Context, name string) error {
	if err := m.requests.catchUp(ctx); err != nil {
		return err
	}
	from := m.requests.leaders.current().leader
	var acceptable []raft.ServerID
	if name != "" {
		target, err := m.mustFind(name)
		if err != nil {
			return err
		}
		acceptable = append(acceptable, target.ID)
	} else {
		for _, voter := range m.core.members().Voters() {
			if string(voter.ID) != from {
				acceptable = append(acceptable, voter.ID)
			}
		}
	}
	request, err := json.Marshal(acceptable)
	if err == nil {
		_, err = m.requests.askLeader(ctx, mesh.TopicTransfer, request)
	}
	return err
}

// answerTransfer succeeds only on an acceptable leader, so its caller returns when the
// new leader is at work.
func (m *membership) answerTransfer(ctx context.Context, _ *leadership, request []byte) ([]byte, error) {
	var acceptable []raft.ServerID
	if err := json.Unmarshal(request, &acceptable); err != nil || slices.Contains(acceptable, raft.ServerID(m.core.ID)) {
		return nil, err
	}
	return nil, m.change(ctx, func() error {
		candidates := m.core.members().Voters().Where(func(s raft.Server) bool { return slices.Contains(acceptable, s.ID) })
		if len(candidates) == 0 {
			return errors.New("only another voter can take over as leader; the cluster's status shows which nodes vote")
		}
		return cmp.Or[error](m.handover.toOneOf(ctx, candidates), errAskAgain)
	})
}
