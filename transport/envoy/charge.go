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
	"github.com/sluicemq/sluice/internal/refusal"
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

// acquisition asks for all the charges or none. A quota that is not per key gets the key of one
// that is, which changes nothing but lets the broker log a key and a cost once if all are alike.
func acquisition(charges []*charge) (ask broker.Acquire) {
	var anyKey string
	if i := slices.IndexFunc(charges, func(c *charge) bool { return c.perKey }); i >= 0 {
		anyKey = charges[i].key
	}
	for _, c := range charges {
		part := broker.Part{Key: anyKey, N: c.hits}
		if c.perKey {
			part.Key = c.key
		}
		ask.Quotas, ask.Parts = append(ask.Quotas, c.quota), append(ask.Parts, part)
	}
	return ask
}

// chargesOf leaves out the descriptors that have no quota, and refunds.
func chargesOf(request *rls.RateLimitRequest, quotas map[string]policy.Quota) (all []*charge) {
	for place, descriptor := range request.GetDescriptors() {
		name, key := counterOf(request.GetDomain(), descriptor)
		quota, exists := quotas[name]
		if !exists || descriptor.GetIsNegativeHits() {
			continue
		}
		if !quota.PerKey() {
			key = ""
		}
		i := slices.IndexFunc(all, func(c *charge) bool { return c.quota == name && c.key == key })
		if i < 0 {
			i, all = len(all), append(all, &charge{quota: name, key: key, perKey: quota.PerKey()})
		}
		all[i].hits = min(all[i].hits+hitsOf(request, descriptor), limits.MaxCount)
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
		value := entry.GetValue()
		switch entry.GetKey() {
		case "generic_key", "header_match":
			words = append(words, value)
			continue
		case "remote_address":
			value = ratelimit.AddressKey(value)
		}
		words, values = append(words, entry.GetKey()), append(values, value)
	}
	for i := 0; i < len(values) && len(values) > 1; i++ { // a single one is the same key as on every other path
		values[i] = escapeCommas.Replace(values[i])
	}
	return strings.Join(words, "."), ratelimit.Key(strings.Join(values, ","))
}

// hitsOf is 0 only if the descriptor says so, as the request's own 0 cannot be told from unset.
func hitsOf(request *rls.RateLimitRequest, descriptor *descriptors.RateLimitDescriptor) int64 {
	if own := descriptor.GetHitsAddend(); own != nil {
		return int64(min(own.GetValue(), limits.MaxCount))
	}
	return int64(cmp.Or(request.GetHitsAddend(), 1))
}

// checkSupported refuses the two fields with which a caller could make a quota admit more than it states.
func checkSupported(request *rls.RateLimitRequest) error {
	for i, descriptor := range request.GetDescriptors() {
		switch {
		case descriptor.GetIsNegativeHits():
			return refusal.New(refusal.BadRequest, "descriptor %d has is_negative_hits, and nothing was refunded; "+
				"ask with 0 hits and report the cost with apply_on_stream_done, on a quota with overdraft", i+1)
		case descriptor.GetLimit() != nil:
			return refusal.New(refusal.BadRequest, "descriptor %d has a limit of its own, which was not applied; "+
				"remove it, and give the key a plan or an override", i+1)
		}
	}
	return nil
}
