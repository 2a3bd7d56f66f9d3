//go:build upgrade

package upgrade

import (
	"os"
	"path/filepath"
	"testing"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestEnvoysLimitsHoldBesideAReleasedNode(t *testing.T) {
	t.Parallel()
	cluster := proc.New(t, 3, "--allow-anonymous")
	cluster.Nodes[1].Program, cluster.Nodes[2].Program = releasedBinary(t), releasedBinary(t)
	cluster.Start()
	policy := filepath.Join(t.TempDir(), "policy.yaml")
	testkit.Must(t, os.WriteFile(policy, []byte(`quotas: {edge.ip: {rate: 3/d, per: key}, edge.user: {rate: 1/d, per: key}}`), 0o600))
	apply := cluster.Command("apply", policy)
	apply.Program = releasedBinary(t)
	apply.Output(t)

	c, err := client.Dial(t.Context(), cluster.Nodes[0].Addr())
	testkit.Must(t, err)
	defer c.Close()
	_, err = c.TryAcquire(t.Context(), "edge.ip,edge.user", 1, client.KeyFor("edge.user", "probe"))
	testkit.ErrorIs(t, err, client.ErrBadRequest)

	conn, err := grpc.NewClient(cluster.Nodes[0].IP+":7404", grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	testkit.Must(t, err)
	defer conn.Close()
	descriptor := func(key, value string, hits uint64) *descriptors.RateLimitDescriptor {
		return &descriptors.RateLimitDescriptor{
			Entries: []*descriptors.RateLimitDescriptor_Entry{{Key: key, Value: value}}, HitsAddend: wrapperspb.UInt64(hits),
		}
	}
	for _, step := range []struct {
		user   string
		hits   uint64
		passes bool
	}{{"ann", 1, true}, {"ann", 1, false}, {"ann", 0, false}, {"bob", 0, true}, {"bob", 1, true}, {"cy", 1, false}} {
		response, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), &rls.RateLimitRequest{
			Domain: "edge", Descriptors: []*descriptors.RateLimitDescriptor{descriptor("ip", "192.0.2.7", 1), descriptor("user", step.user, step.hits)},
		})
		testkit.Must(t, err)
		if (response.GetOverallCode() == rls.RateLimitResponse_OK) != step.passes {
			t.Errorf("%+v: got %v", step, response)
		}
	}
}
