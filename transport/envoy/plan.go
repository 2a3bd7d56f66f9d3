package envoy

import (
	"cmp"
	"slices"
	"strings"

	descriptors "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/ratelimit"
	"github.com/sluicemq/sluice/limits"
)

// charge is what a request asks of one counter.
type charge struct {
	quota string
	// key is empty unless perKey.
	key    string
	perKey bool
	hits   int64
	// descriptors are the places in the request that name this counter.
	descriptors []int
}

// step is the charges that one Acquire can make together: it has one key and one amount.
type step []*charge

func (s step) acquire() broker.Acquire {
	ask := broker.Acquire{Key: s[0].key, N: s[0].hits}
	for _, c := range s {
		ask.Quotas = append(ask.Quotas, c.quota)
	}
	return ask
}

// plan puts a request's charges into as few steps as their keys and hits allow. A counter
// that all keys share goes as late as it can, so that one key's flood does not spend it.
func plan(request *rls.RateLimitRequest, quotas map[string]policy.Quota) []step {
	var steps []step
	var shared []*charge
	for _, c := range charges(request, quotas) {
		if !c.perKey {
			shared = append(shared, c)
		} else if i := slices.IndexFunc(steps, func(s step) bool { return s[0].key == c.key && s[0].hits == c.hits }); i >= 0 {
			steps[i] = append(steps[i], c)
		} else {
			steps = append(steps, step{c})
		}
	}
	lastKeyed := max(len(steps)-1, 0)
	for _, c := range shared {
		if i := slices.IndexFunc(steps[lastKeyed:], func(s step) bool { return s[0].hits == c.hits }); i >= 0 {
			steps[lastKeyed+i] = append(steps[lastKeyed+i], c)
		} else {
			steps = append(steps, step{c})
		}
	}
	return steps
}

// charges leaves out the descriptors that have no quota or no hits.
func charges(request *rls.RateLimitRequest, quotas map[string]policy.Quota) (all []*charge) {
	for place, descriptor := range request.GetDescriptors() {
		name, key := counterOf(request.GetDomain(), descriptor)
		quota, exists := quotas[name]
		hits := hitsOf(request, descriptor)
		if !exists || hits == 0 {
			continue
		}
		if !quota.PerKey() {
			key = ""
		}
		i := slices.IndexFunc(all, func(c *charge) bool { return c.quota == name && c.key == key })
		if i < 0 {
			i, all = len(all), append(all, &charge{quota: name, key: key, perKey: quota.PerKey()})
		}
		all[i].hits = min(all[i].hits+hits, limits.MaxCount)
		all[i].descriptors = append(all[i].descriptors, place)
	}
	return all
}

var escapeCommas = strings.NewReplacer(`\`, `\\`, `,`, `\,`)

// counterOf names the quota by the domain and the entries' keys, and the key by their values.
// The value of a generic_key or a header_match is a constant from Envoy's configuration, so
// it goes into the name instead.
func counterOf(domain string, descriptor *descriptors.RateLimitDescriptor) (quota, key string) {
	words := []string{domain}
	var values []string
	for _, entry := range descriptor.GetEntries() {
		if entry.GetKey() == "generic_key" || entry.GetKey() == "header_match" {
			words = append(words, entry.GetValue())
		} else {
			words, values = append(words, entry.GetKey()), append(values, escapeCommas.Replace(entry.GetValue()))
		}
	}
	return strings.Join(words, "."), ratelimit.Key(strings.Join(values, ","))
}

func hitsOf(request *rls.RateLimitRequest, descriptor *descriptors.RateLimitDescriptor) int64 {
	switch {
	case descriptor.GetIsNegativeHits():
		return 0 // a refund would let the quota admit more than it states
	case descriptor.GetHitsAddend() != nil:
		return int64(min(descriptor.GetHitsAddend().GetValue(), limits.MaxCount))
	default:
		return int64(cmp.Or(request.GetHitsAddend(), 1))
	}
}
