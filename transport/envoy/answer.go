package envoy

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// answer builds a response from what the steps learn.
type answer struct {
	quotas map[string]policy.Quota
	// statuses has one for each descriptor, in the request's order.
	statuses []*rls.RateLimitResponse_DescriptorStatus
	tightest account.Grant
}

func newAnswer(descriptors int, quotas map[string]policy.Quota) *answer {
	a := &answer{quotas: quotas}
	for range descriptors {
		a.statuses = append(a.statuses, &rls.RateLimitResponse_DescriptorStatus{Code: rls.RateLimitResponse_OK})
	}
	return a
}

// note fills in the descriptors of the one quota that a grant describes.
func (a *answer) note(s step, grant account.Grant, code rls.RateLimitResponse_Code) {
	if grant.Limit > 0 && (a.tightest.Limit == 0 || grant.Remaining < a.tightest.Remaining) {
		a.tightest = grant
	}
	for _, c := range s {
		if c.quota != grant.Quota {
			continue
		}
		status := &rls.RateLimitResponse_DescriptorStatus{Code: code}
		if grant.Limit > 0 {
			status.CurrentLimit = currentLimit(c.quota, grant.Rate)
			status.LimitRemaining = saturate(grant.Remaining)
			status.DurationUntilReset = durationpb.New(grant.Reset)
		}
		for _, place := range c.descriptors {
			a.statuses[place] = status
		}
	}
}

func (a *answer) allow() *rls.RateLimitResponse {
	return &rls.RateLimitResponse{
		OverallCode:          rls.RateLimitResponse_OK,
		Statuses:             a.statuses,
		ResponseHeadersToAdd: headers(http.Header{}, a.tightest, 0),
	}
}

// refuse gives Envoy's client the headers and the body that the HTTP API would.
func (a *answer) refuse(s step, grant account.Grant, refused *refusal.Error) (*rls.RateLimitResponse, error) {
	a.note(s, grant, rls.RateLimitResponse_OVER_LIMIT)
	body, err := json.Marshal(ratelimit.NewRefusal(string(refused.Code), refused.Message, refused.Limit, refused.RetryAfter))
	return &rls.RateLimitResponse{
		OverallCode:          rls.RateLimitResponse_OVER_LIMIT,
		Statuses:             a.statuses,
		ResponseHeadersToAdd: headers(http.Header{"Content-Type": {"application/json"}}, grant, refused.RetryAfter),
		RawBody:              body,
	}, err
}

func headers(header http.Header, grant account.Grant, retryAfter time.Duration) (list []*core.HeaderValue) {
	ratelimit.Status{
		Quota: grant.Quota, Limit: grant.Limit, Remaining: grant.Remaining, Reset: grant.Reset, RetryAfter: retryAfter,
	}.SetHeaders(header)
	for _, name := range slices.Sorted(maps.Keys(header)) {
		list = append(list, &core.HeaderValue{Key: strings.ToLower(name), Value: header.Get(name)})
	}
	return list
}

var units = []struct {
	length time.Duration
	name   rls.RateLimitResponse_RateLimit_Unit
}{
	{24 * time.Hour, rls.RateLimitResponse_RateLimit_DAY},
	{time.Hour, rls.RateLimitResponse_RateLimit_HOUR},
	{time.Minute, rls.RateLimitResponse_RateLimit_MINUTE},
	{time.Second, rls.RateLimitResponse_RateLimit_SECOND},
}

// currentLimit is nil for a quota that has no rate, or one whose period is not whole seconds.
func currentLimit(quota string, rate limits.Rate) *rls.RateLimitResponse_RateLimit {
	for _, unit := range units {
		if rate.Per > 0 && rate.Per%unit.length == 0 {
			return &rls.RateLimitResponse_RateLimit{
				Name:            quota,
				RequestsPerUnit: saturate(rate.Count),
				Unit:            unit.name,
				UnitMultiplier:  wrapperspb.UInt32(saturate(int64(rate.Per / unit.length))),
			}
		}
	}
	return nil
}

func saturate(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }
