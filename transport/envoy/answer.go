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
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

func allow(descriptors int, charges []*charge, grant account.Grant) *rls.RateLimitResponse {
	return &rls.RateLimitResponse{
		OverallCode:          rls.RateLimitResponse_OK,
		Statuses:             statuses(descriptors, charges, grant, rls.RateLimitResponse_OK),
		ResponseHeadersToAdd: headers(http.Header{}, grant, 0),
	}
}

// refuse gives Envoy's client the headers and the body that the HTTP API would.
func refuse(descriptors int, charges []*charge, grant account.Grant, refused *refusal.Error) (*rls.RateLimitResponse, error) {
	body, err := json.Marshal(ratelimit.NewRefusal(string(refused.Code), refused.Message, refused.Limit, refused.RetryAfter))
	return &rls.RateLimitResponse{
		OverallCode:          rls.RateLimitResponse_OVER_LIMIT,
		Statuses:             statuses(descriptors, charges, grant, rls.RateLimitResponse_OVER_LIMIT),
		ResponseHeadersToAdd: headers(http.Header{"Content-Type": {"application/json"}}, grant, refused.RetryAfter),
		RawBody:              body,
	}, err
}

// statuses has one for each descriptor, in the request's order. Those of the counter that the grant describes get the code.
func statuses(descriptors int, charges []*charge, grant account.Grant, code rls.RateLimitResponse_Code) []*rls.RateLimitResponse_DescriptorStatus {
	all := slices.Repeat([]*rls.RateLimitResponse_DescriptorStatus{{Code: rls.RateLimitResponse_OK}}, descriptors)
	described := &rls.RateLimitResponse_DescriptorStatus{Code: code, CurrentLimit: currentLimit(grant.Quota, grant.Rate)}
	if grant.Limit > 0 {
		described.LimitRemaining, described.DurationUntilReset = saturate(grant.Remaining), durationpb.New(grant.Reset)
	}
	for _, c := range charges {
		if c.quota == grant.Quota && (!c.perKey || c.key == grant.Key) {
			for _, place := range c.descriptors {
				all[place] = described
			}
		}
	}
	return all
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

var calendarUnits = map[limits.Period]rls.RateLimitResponse_RateLimit_Unit{
	limits.Week:  rls.RateLimitResponse_RateLimit_WEEK,
	limits.Month: rls.RateLimitResponse_RateLimit_MONTH,
}

// currentLimit is nil for a quota that has no rate, or one whose period is not whole seconds.
func currentLimit(quota string, rate limits.Rate) *rls.RateLimitResponse_RateLimit {
	if unit, has := calendarUnits[rate.Calendar]; has {
		return &rls.RateLimitResponse_RateLimit{Name: quota, RequestsPerUnit: saturate(rate.Count), Unit: unit}
	}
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
