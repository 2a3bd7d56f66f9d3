package middleware

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// KeyFor gives one of a guard's quotas a key of its own, in place of the wrapper's.
//
// In is what the wrapper has of a call: the *http.Request for Handler and Transport, the argument for Func, and a
// grpcguard.Call for gRPC. A function of the context.Context suits them all, and Do and Enter. Under a wrapper that
// has no In, calls fail as they do for a misspelt quota.
func KeyFor[In any](quota string, key func(In) string) Option {
	return func(s *settings) { s.part(quota).key = readerOf(quota, key) }
}

// CostFor gives one of a guard's quotas a cost of its own. With 0 the quota is charged nothing, and refuses only if
// it has nothing left. Less than 0, as an unknown ContentLength is, counts as 1. In is as for [KeyFor].
func CostFor[In any](quota string, cost func(In) int64) Option {
	bounded := func(in In) int64 {
		if n := cost(in); n >= 0 {
			return min(n, limits.MaxCount)
		}
		return 1
	}
	return func(s *settings) { s.part(quota).cost = readerOf(quota, bounded) }
}

// Reserve is CostFor with an estimate, which the call corrects by reporting what it has [Used].
func Reserve[In any](quota string, estimate func(In) int64) Option {
	return func(s *settings) {
		CostFor(quota, estimate)(s)
		s.part(quota).reserve = true
	}
}

// part is how one quota differs from a guard's others. Any of its functions may be nil.
type part struct {
	quota   string
	key     reader[string]
	cost    reader[int64]
	reserve bool
	// local is its own stand-in for an outage, or nil.
	local *limits.Rule
}

func (s *settings) part(quota string) *part {
	i := slices.IndexFunc(s.parts, func(p part) bool { return p.quota == quota })
	if i < 0 {
		panic(fmt.Sprintf("middleware: an option is for quota %q, which the guard does not have; give New that name too", quota))
	}
	return &s.parts[i]
}

func partsOf(quotas string) (parts []part) {
	for name := range strings.SplitSeq(quotas, ",") {
		parts = append(parts, part{quota: strings.TrimSpace(name)})
	}
	return parts
}

// reader takes a key or a cost from a call.
type reader[V any] func(ctx context.Context, input any) (V, error)

func readerOf[In, V any](quota string, f func(In) V) reader[V] {
	if ofContext, is := any(f).(func(context.Context) V); is {
		return func(ctx context.Context, _ any) (V, error) { return ofContext(ctx), nil }
	}
	return func(_ context.Context, input any) (v V, _ error) {
		in, fits := input.(In)
		if !fits {
			return v, &client.Error{Code: string(refusal.BadRequest), Message: fmt.Sprintf(
				"an option for quota %q takes a %v, and the call has %T; take that, or a context.Context", quota, reflect.TypeFor[In](), input)}
		}
		return f(in), nil
	}
}

// demand is what one call asks: the wrapper's key and cost, and what comes of them for each of the guard's parts.
type demand struct {
	charge
	parts []charge
}

type charge struct {
	key string
	n   int64
}

func (g *Guard) demand(ctx context.Context, input any, key string, n int64) (d demand, err error) {
	d.charge = charge{ratelimit.Key(key), n}
	d.parts = slices.Repeat([]charge{d.charge}, len(g.parts))
	for i, p := range g.parts {
		if p.key != nil {
			if key, err = p.key(ctx, input); err != nil {
				return d, err
			}
			d.parts[i].key = ratelimit.Key(key)
		}
		if p.cost != nil {
			if d.parts[i].n, err = p.cost(ctx, input); err != nil {
				return d, err
			}
		}
	}
	return d, nil
}

func (g *Guard) acquireOptions(d demand) []client.AcquireOption {
	options := []client.AcquireOption{client.QuotaKey(d.key), client.MaxWait(g.wait)}
	for i, p := range g.parts {
		if p.key != nil {
			options = append(options, client.KeyFor(p.quota, d.parts[i].key))
		}
		if p.cost != nil {
			options = append(options, client.CostFor(p.quota, d.parts[i].n))
		}
		if p.reserve {
			options = append(options, client.Reserve())
		}
	}
	return options
}
