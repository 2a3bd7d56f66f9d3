//go:build faults

package chaos

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const fewestNodes, mostNodes = 3, 5

// harsh makes every kill a power cut, and snapshots frequent.
var harsh = faults.Plan{LoseUnsynced: true, ShortLog: true}

// rig is a cluster and the means to break it. Only the test's own goroutine may use it.
type rig struct {
	t       testing.TB
	cluster *proc.Cluster
	// members are the nodes that belong to the cluster, running or not.
	members []*proc.Node
	// base is the plan between faults.
	base     faults.Plan
	planFile string
	random   *rand.Rand
	// runs is every process that was started, for its log.
	runs []*proc.Process
}

func startRig(t testing.TB, base faults.Plan, flags ...string) *rig {
	r := &rig{
		t: t, cluster: proc.New(t, fewestNodes, flags...), base: base,
		planFile: filepath.Join(t.TempDir(), "plan.json"), random: rand.New(rand.NewPCG(*seed, 0)),
	}
	r.members = slices.Clone(r.cluster.Nodes)
	for len(r.cluster.Nodes) < mostNodes {
		r.cluster.Add()
	}
	for _, n := range r.cluster.Nodes {
		n.Env = []string{faults.PlanVariable + "=" + r.planFile}
	}
	r.mend()
	r.start(r.members...)
	r.settle()
	return r
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// inject replaces the last fault in the plan with another.
func (r *rig) inject(change func(*faults.Plan)) {
	plan := r.base
	change(&plan)
	text, err := json.Marshal(plan)
	testkit.Must(r.t, err)
	testkit.Must(r.t, os.WriteFile(r.planFile+".new", text, 0o600))
	testkit.Must(r.t, os.Rename(r.planFile+".new", r.planFile))
}

func (r *rig) mend() { r.inject(func(*faults.Plan) {}) }

func (r *rig) breakLinks(groups ...[]faults.LinkFault) {
	r.inject(func(p *faults.Plan) { p.Links = slices.Concat(groups...) })
}

// links delays all that some nodes send to others or, with no delay, drops it.
func links(from, to []*proc.Node, delay time.Duration) (all []faults.LinkFault) {
	for _, a := range from {
		for _, b := range to {
			all = append(all, faults.LinkFault{From: a.Name, To: b.Name, Drop: delay == 0, Delay: delay})
		}
	}
	return all
}

func only(n *proc.Node) []*proc.Node { return []*proc.Node{n} }

func (r *rig) others(except ...*proc.Node) []*proc.Node {
	return slices.DeleteFunc(slices.Clone(r.members), func(n *proc.Node) bool { return slices.Contains(except, n) })
}

func (r *rig) start(nodes ...*proc.Node) {
	for _, n := range nodes {
		n.Start()
		r.runs = append(r.runs, n.Process)
	}
}

func (r *rig) wipe(n *proc.Node) { testkit.Must(r.t, os.RemoveAll(n.Dir)) }

// expectAlive fails the test if a node has ended of itself.
func (r *rig) expectAlive() {
	r.t.Helper()
	for _, n := range r.members {
		if !n.Running() {
			r.t.Fatalf("%s has stopped:\n%s", n.Name, n.Stderr())
		}
	}
}

// settle waits until every member is ready, and as many vote as should.
func (r *rig) settle() {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		r.expectAlive()
		status := r.status()
		healthy, voters := 0, 0
		for _, n := range status.Nodes {
			if n.Healthy {
				healthy++
			}
			if n.Role == cluster.RoleLeader || n.Role == cluster.RoleFollower {
				voters++
			}
		}
		if want := len(r.members); len(status.Nodes) != want || healthy != want || voters < want-1+want%2 {
			return fmt.Errorf("%d nodes have not settled: %+v", want, status)
		}
		return nil
	})
}

func (r *rig) status() (status cluster.Status) {
	r.t.Helper()
	testkit.Must(r.t, r.cluster.Leader().Get("/v1/cluster", &status))
	return status
}

// logged counts the lines, in all logs so far, that hold a text.
func (r *rig) logged(text string) (count int) {
	for _, run := range r.runs {
		count += strings.Count(run.Stderr(), text)
	}
	return count
}

func (r *rig) apply(policy string) {
	r.t.Helper()
	testkit.Eventually(r.t, func() error {
		return call(r.t.Context(), r.members[0], http.MethodPut, "/v1/policy", []byte(policy), new(struct{}))
	})
}

// dial connects to the first of the nodes, and fails over to those others alone.
func (r *rig) dial(nodes []*proc.Node, options ...client.DialOption) *client.Client {
	r.t.Helper()
	c, err := client.Dial(r.t.Context(), servers(nodes), append(options, client.NoDiscovery())...)
	testkit.Must(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() }) // its nodes may be gone
	return c
}

func servers(nodes []*proc.Node) string {
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, n.Addr())
	}
	return strings.Join(addresses, ",")
}

// call uses a node's HTTP API. A refusal comes back as a *client.Error.
func call[T any](ctx context.Context, n *proc.Node, method, path string, body []byte, answer *T) error {
	ctx, cancel := context.WithTimeout(ctx, testkit.Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, n.URL()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := new(client.Error)
		return cmp.Or(json.NewDecoder(response.Body).Decode(refusal), error(refusal))
	}
	if err := json.NewDecoder(response.Body).Decode(answer); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}
