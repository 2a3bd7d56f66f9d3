package envoy

import (
	"context"
	"errors"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// maxDescriptors bounds one request, and with it the log entries that it can cause.
const maxDescriptors = 64

type service struct {
	rls.UnimplementedRateLimitServiceServer
	node  *admin.Service
	rules *rules
}

// ShouldRateLimit makes the request's charges step by step, and stops at the first refusal.
func (s *service) ShouldRateLimit(ctx context.Context, request *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	response, err := s.decide(ctx, request)
	if err != nil {
		return nil, failure(err)
	}
	return response, nil
}

func (s *service) decide(ctx context.Context, request *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	caller, err := s.node.As(ctx, login(ctx))
	if err != nil {
		return nil, err
	}
	count := len(request.GetDescriptors())
	if request.GetDomain() == "" || count == 0 || count > maxDescriptors {
		return nil, refusal.New(refusal.BadRequest, "the request has the domain %.40q and %d descriptors; give it a domain and 1 to %d",
			request.GetDomain(), count, maxDescriptors)
	}
	quotas, err := s.rules.current(ctx, s.node, caller)
	if err != nil {
		return nil, err
	}

	a := newAnswer(count, quotas)
	for _, step := range plan(request, quotas) {
		grant, err := caller.Quotas().Acquire(ctx, step.acquire())
		if refused, ok := errors.AsType[*refusal.Error](err); ok && overLimit(refused) {
			return a.refuse(step, grant, refused)
		}
		if err != nil {
			return nil, err
		}
		if grant.Permit != 0 {
			// Envoy will not say when its request ends. If this fails, permit_ttl ends the permit.
			_ = caller.Quotas().Release(ctx, broker.Release{Permit: grant.Permit, Abandoned: true})
		}
		a.note(step, grant, rls.RateLimitResponse_OK)
	}
	return a.allow(), nil
}

// overLimit includes a key that there is no room to count. By default Envoy lets a request pass after
// an error, so a flood of new keys would otherwise lift the limit on each of them.
func overLimit(refused *refusal.Error) bool {
	cause := refused.Code.Info().Cause
	return cause == refusal.Quota || cause == refusal.Storage
}
