package envoy_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const (
	ok   = rls.RateLimitResponse_OK
	over = rls.RateLimitResponse_OVER_LIMIT
)

// proxy stands where Envoy would, with the client that is generated from Envoy's protos.
type proxy struct {
	*testing.T
	ctx     context.Context
	service rls.RateLimitServiceClient
}

func dial(t *testing.T, n *sluicetest.Node) proxy {
	t.Helper()
	conn, err := grpc.NewClient(n.AddrOf("envoy"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return proxy{t, t.Context(), rls.NewRateLimitServiceClient(conn)}
}

func newProxy(t *testing.T, quotas string) proxy {
	t.Parallel()
	return dial(t, sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy("quotas:"+quotas)).Nodes()[0])
}

// request has a descriptor for each text, such as "generic_key=login user=ann".
func request(texts ...string) *rls.RateLimitRequest {
	r := &rls.RateLimitRequest{Domain: "edge"}
	for _, text := range texts {
		d := new(descriptors.RateLimitDescriptor)
		for entry := range strings.FieldsSeq(text) {
			key, value, _ := strings.Cut(entry, "=")
			d.Entries = append(d.Entries, &descriptors.RateLimitDescriptor_Entry{Key: key, Value: value})
		}
		r.Descriptors = append(r.Descriptors, d)
	}
	return r
}

// expect requires a code for each descriptor, and the overall code that follows from them.
func (p proxy) expect(r *rls.RateLimitRequest, want ...rls.RateLimitResponse_Code) *rls.RateLimitResponse {
	p.Helper()
	response, err := p.service.ShouldRateLimit(p.ctx, r)
	if err != nil {
		p.Fatal(err)
	}
	var got []rls.RateLimitResponse_Code
	for _, s := range response.GetStatuses() {
		got = append(got, s.GetCode())
	}
	if !slices.Equal(got, want) || response.GetOverallCode() != slices.Max(want) {
		p.Fatalf("%.200v: got %v and %v, want %v", r, response.GetOverallCode(), got, want)
	}
	return response
}

// expectLeft takes one more from a quota, and requires what then remains.
func (p proxy) expectLeft(descriptor string, want uint32) {
	p.Helper()
	if got := p.expect(request(descriptor), ok).GetStatuses()[0].GetLimitRemaining(); got != want {
		p.Errorf("%s has %d left, want %d", descriptor, got, want)
	}
}

func headersOf(response *rls.RateLimitResponse) map[string]string {
	headers := map[string]string{}
	for _, h := range response.GetResponseHeadersToAdd() {
		headers[h.GetKey()] = h.GetValue()
	}
	return headers
}

func TestAResponseDescribesTheQuota(t *testing.T) {
	p := newProxy(t, ` {edge.login.user: {rate: 1/2h, per: key}}`)
	granted := p.expect(request("path=/", "generic_key=login user=ann"), ok, ok)
	unlimited, s := granted.GetStatuses()[0], granted.GetStatuses()[1]
	limit := s.GetCurrentLimit()
	got := fmt.Sprintln(limit.GetName(), limit.GetRequestsPerUnit(), limit.GetUnitMultiplier().GetValue(), limit.GetUnit(),
		s.GetLimitRemaining(), s.GetDurationUntilReset().AsDuration(), headersOf(granted))
	want := `edge.login.user 1 2 HOUR 0 2h0m0s map[ratelimit:"edge.login.user";r=0;t=7200 ratelimit-policy:"edge.login.user";q=1]` + "\n"
	if got != want || unlimited.GetCurrentLimit() != nil {
		t.Errorf("got  %swant %sand %v for the descriptor with no quota", got, want, unlimited)
	}

	refused := p.expect(request("path=/", "generic_key=login user=ann"), ok, over)
	h := headersOf(refused)
	if h["retry-after"] == "" || h["ratelimit"] != `"edge.login.user";r=0;t=`+h["retry-after"] || h["content-type"] != "application/json" ||
		!strings.HasPrefix(string(refused.GetRawBody()), `{"code":"quota_exceeded"`) {
		t.Errorf("a refusal has %v and %s", h, refused.GetRawBody())
	}
	p.expect(request("generic_key=login user=bob"), ok)
}

func TestOneKeyAndSharedQuotasAreAllChargedOrNone(t *testing.T) {
	p := newProxy(t, `
  edge.site:       {rate: 100/d}
  edge.user:       {rate: 50/d, per: key}
  edge.login.user: {rate: 2/d, per: key}`)
	login := request("generic_key=site", "user=ann", "generic_key=login user=ann")
	p.expect(login, ok, ok, ok)
	p.expect(login, ok, ok, ok)
	for range 10 {
		p.expect(login, ok, ok, over)
	}
	p.expectLeft("generic_key=site", 97)
	p.expectLeft("user=ann", 47)
}

func TestDifferentKeysAreAllChargedOrNone(t *testing.T) {
	p := newProxy(t, `
  edge.site: {rate: 100/d}
  edge.ip:   {rate: 50/d, per: key}
  edge.user: {rate: 1/d, per: key}
  edge.path: {rate: 20/d, per: key}`)
	all := request("generic_key=site", "ip=192.0.2.1", "user=ann", "path=/")
	p.expect(all, ok, ok, ok, ok)
	for range 10 {
		p.expect(all, ok, ok, over, ok)
	}
	p.expectLeft("ip=192.0.2.1", 48)
	p.expectLeft("path=/", 18)
	p.expectLeft("generic_key=site", 98)

	p.expect(request("user=bob", "user=ann", "user=cy"), ok, over, ok)
	p.expect(request("user=bob", "user=cy"), ok, ok)
	p.expect(request("user=cy"), over)
}

func TestARequestMayHaveAKeyInEveryDescriptor(t *testing.T) {
	p := newProxy(t, ` {edge.user: {rate: 2/d, per: key}}`)
	var users []string
	for i := range 64 {
		users = append(users, fmt.Sprint("user=", i))
	}
	p.expect(request(users...), slices.Repeat([]rls.RateLimitResponse_Code{ok}, 64)...)
	p.expectLeft("user=63", 0)
}

func TestNoHitsAskWhetherAnythingIsLeft(t *testing.T) {
	p := newProxy(t, ` {edge.user: {rate: 1000/h, per: key, overdraft: true}}`)
	ask, report := request("user=ann"), request("user=ann")
	ask.Descriptors[0].HitsAddend, report.Descriptors[0].HitsAddend = wrapperspb.UInt64(0), wrapperspb.UInt64(600)
	for range 2 {
		p.expect(ask, ok)
		p.expect(report, ok)
	}
	for range 8 {
		p.expect(ask, over)
	}
}

func TestAStatusHasTheRateOfTheKeysPlan(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`
quotas:
  edge.user: {rate: 10/month, per: key, plans: {weekly: {rate: 5/week}, barred: {rate: 0/month}, staff: {rate: unlimited}}}`))
	p, c := dial(t, cluster.Nodes()[0]), cluster.Dial()
	for _, plan := range []string{"weekly", "barred", "staff"} {
		_, err := c.Do(p.ctx, http.MethodPut, "/v1/plans/"+plan+"/keys/"+plan, nil)
		testkit.Must(t, err)
	}
	for _, want := range []struct {
		user   string
		code   rls.RateLimitResponse_Code
		status string
	}{
		{"ann", ok, "10 MONTH, 9 left, [ratelimit ratelimit-policy]"},
		{"weekly", ok, "5 WEEK, 4 left, [ratelimit ratelimit-policy]"},
		{"barred", over, "0 MONTH, 0 left, [content-type]"},
		{"staff", ok, "0 UNKNOWN, 0 left, []"},
	} {
		response := p.expect(request("user="+want.user), want.code)
		s := response.GetStatuses()[0]
		testkit.Equal(t, want.user, fmt.Sprintf("%d %v, %d left, %v", s.GetCurrentLimit().GetRequestsPerUnit(), s.GetCurrentLimit().GetUnit(),
			s.GetLimitRemaining(), slices.Sorted(maps.Keys(headersOf(response)))), want.status)
	}
}

func TestASingleValueIsTheKeyAsItStands(t *testing.T) {
	p := newProxy(t, ` {edge.user: {rate: 1/d, per: key, overrides: {'CORP\ann': {rate: 0/d}}}}`)
	p.expect(request(`user=CORP\ann`), over)
}

func TestARemoteAddressIsAClient(t *testing.T) {
	p := newProxy(t, ` {edge.remote_address: {rate: 1/d, per: key}}`)
	for _, same := range [][2]string{{"2001:db8::1", "2001:db8::2"}, {"2001:db8:0:1::1", "[2001:db8:0:1::2]:80"}, {"192.0.2.7", "::ffff:192.0.2.7"}} {
		p.expect(request("remote_address="+same[0]), ok)
		p.expect(request("remote_address="+same[1]), over)
	}
}

func TestARefundOrALimitIsRefusedAndLiftsNoQuota(t *testing.T) {
	p := newProxy(t, ` {edge.user: {rate: 2/d, per: key}}`)
	refund, limit := request("user=ann", "user=ann"), request("user=ann")
	refund.Descriptors[1].IsNegativeHits = true
	limit.Descriptors[0].Limit = &descriptors.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 100}
	for cause, r := range map[string]*rls.RateLimitRequest{"descriptor 2 has is_negative_hits": refund, "descriptor 1 has a limit": limit} {
		if _, err := p.service.ShouldRateLimit(p.ctx, r); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want that %s", err, cause)
		}
	}
	p.expect(refund, over, ok)
	p.expect(limit, over)
}

func TestADeletedQuotaLiftsNoOther(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`quotas: {edge.a: {rate: 1/d}, edge.b: {rate: 9/d}}`))
	p, c, both := dial(t, cluster.Nodes()[0]), cluster.Dial(), request("generic_key=a", "generic_key=b")
	p.expect(both, ok, ok)
	_, err := c.Do(p.ctx, http.MethodPatch, "/v1/policy", []byte(`{"set": {"quotas": {"edge.b": null}}}`))
	testkit.Must(t, err)
	p.expect(both, over, ok)
}

func TestHitsAreChargedAsTheProtoSays(t *testing.T) {
	p := newProxy(t, ` {edge.a: {rate: 100/d}, edge.b: {rate: 100/d}}`)
	r := request("generic_key=a", "generic_key=b")
	r.HitsAddend, r.Descriptors[1].HitsAddend = 10, wrapperspb.UInt64(30)
	p.expect(r, ok, ok)
	p.expectLeft("generic_key=a", 89)
	p.expectLeft("generic_key=b", 69)

	r.Descriptors[0].HitsAddend = wrapperspb.UInt64(0)
	p.expect(r, ok, ok)
	p.expect(request("generic_key=a", "generic_key=a"), ok, ok)
	p.expectLeft("generic_key=a", 86)
	p.expectLeft("generic_key=b", 38)

	r.Descriptors[0].HitsAddend = wrapperspb.UInt64(1<<64 - 1)
	if retry, given := headersOf(p.expect(r, over, ok))["retry-after"]; given {
		t.Errorf("what can never fit is to be retried after %s", retry)
	}
}

func TestOddValuesAreLimitedLikeAnyOther(t *testing.T) {
	p := newProxy(t, ` {edge.a.b: {rate: 1/d, per: key}}`)
	for _, descriptor := range []string{"a=x,y b=z", "a=x b=y,z", "a= b=", "a=x b=" + strings.Repeat("k", 60_000)} {
		p.expect(request(descriptor), ok)
		p.expect(request(descriptor), over)
	}
}

func TestNoPermitIsKeptForEnvoy(t *testing.T) {
	p := newProxy(t, ` {edge.pool: {algorithm: concurrency, limit: 1}}`)
	p.expect(request("generic_key=pool"), ok)
	p.expect(request("generic_key=pool"), ok)
}

func TestMetadataNamesTheUser(t *testing.T) {
	p := newProxy(t, ` {edge.plan: {rate: 1/d, per: user}}`)
	for _, user := range []string{"ann", "bob"} {
		p.ctx = metadata.AppendToOutgoingContext(t.Context(), "authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":secret")))
		p.expect(request("generic_key=plan"), ok)
		p.expect(request("generic_key=plan"), over)
	}
}

func TestAMalformedRequestGetsNoVerdict(t *testing.T) {
	p := newProxy(t, ` {}`)
	for _, r := range []*rls.RateLimitRequest{request(), {Descriptors: request("a=b").GetDescriptors()}, request(slices.Repeat([]string{"a=b"}, 65)...)} {
		if _, err := p.service.ShouldRateLimit(p.ctx, r); status.Code(err) != codes.InvalidArgument {
			t.Errorf("%.60v: %v", r, err)
		}
	}
}

func TestProxiesOnEveryNodeShareOneQuota(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Policy(`quotas: {edge.site: {rate: 50/d}}`))
	var admitted atomic.Int64
	var proxies sync.WaitGroup
	for _, n := range cluster.Nodes() {
		p := dial(t, n)
		for range 4 {
			proxies.Go(func() {
				for range 20 {
					if response, err := p.service.ShouldRateLimit(p.ctx, request("generic_key=site")); err != nil {
						t.Error(err)
					} else if response.GetOverallCode() == ok {
						admitted.Add(1)
					}
				}
			})
		}
	}
	if proxies.Wait(); admitted.Load() != 50 {
		t.Errorf("%d of 240 were admitted, want 50", admitted.Load())
	}
}

func TestANewQuotaTakesEffectWithoutARestart(t *testing.T) {
	t.Parallel()
	cluster := sluicetest.New(t, sluicetest.Nodes(1))
	p := dial(t, cluster.Nodes()[0])
	p.expect(request("generic_key=site"), ok)
	cluster.Apply(`quotas: {edge.site: {rate: 1/d}}`)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		response, err := p.service.ShouldRateLimit(p.ctx, request("generic_key=site"))
		if response.GetOverallCode() == over {
			return
		}
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("still %v, %v", response, err)
		}
	}
}

func TestAKeyThatThereIsNoRoomToCountIsOverTheLimitAndNoError(t *testing.T) {
	p := newProxy(t, " {edge.user: {rate: 5/d, per: key}}\nusage: {metadata: 16KiB}")
	p.expect(request("user=known"), ok)
	for i := range 100 {
		response, err := p.service.ShouldRateLimit(p.ctx, request(fmt.Sprintf("user=%0200d", i)))
		if err != nil {
			t.Fatal(err)
		}
		if response.GetOverallCode() == over && strings.Contains(string(response.GetRawBody()), `"metadata_full"`) {
			p.expectLeft("user=known", 3)
			return
		}
	}
	t.Error("no key was refused")
}
