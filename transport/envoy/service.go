package envoy

import (
	"context"
	"errors"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
)

// maxDescriptors lets any request fit one Acquire.
const maxDescriptors = broker.MaxQuotas

type service struct {
	rls.UnimplementedRateLimitServiceServer
	node  *admin.Service
	rules *rules
}

// ShouldRateLimit makes all of the request's charges or none.
func (s *service) ShouldRateLimit(ctx context.Context, request *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	response, err := s.decide(ctx, request)
	if refusal.CodeOf(err) == refusal.NotFound { // a deleted quota must not lift the request's other limits
		s.rules.expire()
		response, err = s.decide(ctx, request)
	}
	// This comes last because by default Envoy lets a request pass after an error.
	if response.GetOverallCode() == rls.RateLimitResponse_OK {
		err = checkSupported(request)
	}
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

	charges := chargesOf(request, quotas)
	grant, err := acquire(ctx, caller, charges)
	if refusal.CodeOf(err) == refusal.BadRequest {
		grant, err = acquireEach(ctx, caller, charges)
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok && overLimit(refused) {
		return refuse(count, charges, grant, refused)
	}
	if err != nil {
		return nil, err
	}
	return allow(count, charges, grant), nil
}

func acquire(ctx context.Context, caller *admin.Caller, charges []*charge) (account.Grant, error) {
	if len(charges) == 0 {
		return account.Grant{}, nil
	}
	grant, err := caller.Quotas().Acquire(ctx, acquisition(charges))
	if grant.Permit != 0 {
		// Envoy will not say when its request ends. If this fails, permit_ttl ends the permit.
		_ = caller.Quotas().Release(ctx, broker.Release{Permit: grant.Permit, Abandoned: true})
	}
	return grant, err
}

// acquireEach keeps the limits while a node of the first release is a member, and the log takes no parts that
// differ. The broker says so only after it has seen room for all of them, which is all that 0 hits ask. So a
// refusal here, which leaves the earlier charges made, takes a race for the last of a quota.
func acquireEach(ctx context.Context, caller *admin.Caller, charges []*charge) (tightest account.Grant, _ error) {
	for _, c := range charges {
		if c.hits == 0 {
			continue
		}
		grant, err := acquire(ctx, caller, []*charge{c})
		if err != nil {
			return grant, err
		}
		if grant.Limit > 0 && (tightest.Limit == 0 || grant.Remaining < tightest.Remaining) {
			tightest = grant
		}
	}
	return tightest, nil
}

// overLimit includes a key that there is no room to count. By default Envoy lets a request pass after
// an error, so a flood of new keys would otherwise lift the limit on each of them.
func overLimit(refused *refusal.Error) bool {
	cause := refused.Code.Info().Cause
	return cause == refusal.Quota || cause == refusal.Storage
}
