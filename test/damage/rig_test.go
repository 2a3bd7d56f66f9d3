//go:build faults

package damage

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/defence"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// setup is how a cluster must be started for a kind of file to exist.
type setup struct {
	bolt bool
	// ownSecret has the victim begin alone with no secret file, and the others join it.
	ownSecret bool
}

// rig is three nodes, of which one is damaged again and again. One goroutine at a time may use it.
type rig struct {
	// t is the case under way, and owner the test that the processes end with.
	t, owner testing.TB
	cluster  *proc.Cluster
	setup    setup
	plans    string
	// third is the node that lags, if any does.
	victim, other, third *proc.Node

	// confirmed holds the body of every small message by its id, and large that of one that has yet to be consumed.
	confirmed map[uint64]string
	large     []byte
	published int
}

func startRig(owner, t testing.TB, s setup, victim int) *rig {
	flags := []string{"--max-message", "9MiB"}
	if s.bolt {
		flags = append(flags, "--log-store", "bolt")
	}
	c := proc.New(owner, 3, flags...)
	r := &rig{
		t: t, owner: owner, cluster: c, setup: s, plans: owner.TempDir(), confirmed: map[uint64]string{},
		victim: c.Nodes[victim], other: c.Nodes[(victim+1)%3], third: c.Nodes[(victim+2)%3],
	}
	for _, n := range c.Nodes {
		n.Env = []string{faults.PlanVariable + "=" + filepath.Join(r.plans, n.Name)}
		r.switchOff(n)
	}
	r.start(r.victim)
	if s.ownSecret {
		r.victim.WaitReady()
		secret, err := os.ReadFile(filepath.Join(r.victim.Dir, datadir.Secret))
		testkit.Must(r.t, err)
		testkit.Must(r.t, os.WriteFile(c.SecretFile, secret, 0o600))
		r.other.Flags, r.third.Flags = append(r.other.Flags, "--expect", "0"), append(r.third.Flags, "--expect", "0")
	}
	r.start(r.other, r.third)
	testkit.Eventually(t, func() error {
		_, err := r.soundVoters()
		return err
	})
	r.outgrowLog()
	return r
}

// switchOff leaves a node all defences but these.
func (r *rig) switchOff(n *proc.Node, defences ...defence.Defence) {
	text, err := json.Marshal(faults.Plan{ShortLog: true, QuickScrub: true, Without: defences})
	testkit.Must(r.t, err)
	path := filepath.Join(r.plans, n.Name)
	testkit.Must(r.t, os.WriteFile(path+".new", text, 0o600))
	testkit.Must(r.t, os.Rename(path+".new", path))
}

func (r *rig) start(nodes ...*proc.Node) {
	for _, n := range nodes {
		if n != r.victim || !r.setup.ownSecret {
			n.Start()
			continue
		}
		args := slices.Concat([]string{"serve", "--name", n.Name, "--data", n.Dir, "--bind", n.IP}, n.Flags)
		n.Process = proc.Command{Env: n.Env, Args: args}.Start(r.owner)
	}
}

func (r *rig) appoint(leader *proc.Node) {
	testkit.Eventually(r.t, func() error {
		if self, err := selfOf(leader); err != nil || self.Role == cluster.RoleLeader {
			return err
		}
		_, err := call(r.t.Context(), leader, http.MethodPost, "/v1/cluster/transfer-leader?to="+leader.Name, nil)
		return fmt.Errorf("%s does not lead yet: %w", leader.Name, err)
	})
}

// selfOf is what a node says of itself.
func selfOf(n *proc.Node) (cluster.Member, error) {
	status, err := statusOf(n)
	if err != nil {
		return cluster.Member{}, err
	}
	// A node that was rebuilt shares its name with the member that it replaces, which does not answer.
	i := slices.IndexFunc(status.Nodes, func(m cluster.Member) bool { return m.Name == n.Name && m.Condition != "" })
	if i < 0 {
		return cluster.Member{}, fmt.Errorf("%s is not in its own status: %+v", n.Name, status)
	}
	return status.Nodes[i], nil
}

func statusOf(n *proc.Node) (status cluster.Status, err error) {
	err = n.Get("/v1/cluster", &status)
	return status, err
}

// soundVoters returns the members by name, if the three are all there is and each is a ready, sound voter.
func (r *rig) soundVoters() (map[string]cluster.Member, error) {
	status, err := statusOf(r.other)
	if err != nil {
		return nil, err
	}
	members := map[string]cluster.Member{}
	for _, m := range status.Nodes {
		if m.Healthy && m.Condition == cluster.Sound && (m.Role == cluster.RoleLeader || m.Role == cluster.RoleFollower) {
			members[m.Name] = m
		}
	}
	if len(members) != len(r.cluster.Nodes) || len(status.Nodes) != len(members) {
		text, _ := json.Marshal(status) // it came as JSON
		return nil, fmt.Errorf("not three sound voters: %s", text)
	}
	return members, nil
}

func call(ctx context.Context, n *proc.Node, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, testkit.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, n.URL()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s %s: %s: %s", n.Name, method, path, response.Status, answer)
	}
	return answer, err
}
