package policy

import (
	"errors"
	"time"

	"github.com/sluicemq/sluice/limits"
)

// Breaker is the settings that a queue's breaker and a breaker quota have in common.
type Breaker struct {
	FailureRatio *limits.Ratio `json:"failure_ratio,omitempty"`
	SlowCall     *Duration     `json:"slow_call,omitempty"`
	SlowRatio    *limits.Ratio `json:"slow_ratio,omitempty"`
	MinCalls     *int64        `json:"min_calls,omitempty"`
	Window       *Duration     `json:"window,omitempty"`
	OpenFor      *Duration     `json:"open_for,omitempty"`
	Probes       *int64        `json:"probes,omitempty"`
}

func breakerKeys[T any](prefix string, in func(*T) *Breaker) table[T] {
	return table[T]{
		key(prefix+"failure_ratio", ratio, func(t *T) **limits.Ratio { return &in(t).FailureRatio },
			"share of failed calls that opens the breaker; 0 ignores failures (default 0.5)"),
		key(prefix+"slow_call", duration, func(t *T) **Duration { return &in(t).SlowCall },
			"a call that takes this long is slow (default: none is)"),
		key(prefix+"slow_ratio", ratio, func(t *T) **limits.Ratio { return &in(t).SlowRatio },
			"share of slow calls that opens the breaker (default 0.5)"),
		key(prefix+"min_calls", integer(1, maxSetting), func(t *T) **int64 { return &in(t).MinCalls },
			"fewest calls in the window on which the breaker opens (default 20)"),
		key(prefix+"window", period, func(t *T) **Duration { return &in(t).Window },
			"how far back the breaker counts calls (default 30s)"),
		key(prefix+"open_for", period, func(t *T) **Duration { return &in(t).OpenFor },
			"how long the breaker stays open before it probes (default 30s)"),
		key(prefix+"probes", integer(1, maxSetting), func(t *T) **int64 { return &in(t).Probes },
			"trial calls that must succeed to close the breaker (default 1)"),
	}
}

func defaultBreaker() limits.BreakerRule {
	return limits.BreakerRule{
		FailureRatio: limits.Whole / 2,
		SlowRatio:    limits.Whole / 2,
		MinCalls:     20,
		Window:       30 * time.Second,
		OpenFor:      30 * time.Second,
		Probes:       1,
	}
}

func (b *Breaker) rule() limits.BreakerRule {
	rule := defaultBreaker()
	b.bind(resolving, &rule)
	return rule
}

// check looks for settings that do nothing. It is for a quota only: a queue's breaker may
// get its other settings from another pattern.
func (b *Breaker) check() (key string, err error) {
	rule := b.rule()
	switch {
	case b.SlowRatio != nil && b.SlowCall == nil:
		return "slow_ratio", errors.New("no call counts as slow; add slow_call, such as 2s")
	case rule.FailureRatio == 0 && (rule.SlowCall == 0 || rule.SlowRatio == 0):
		return "failure_ratio", errors.New("this breaker could never open; raise failure_ratio, or set slow_call")
	}
	return "", nil
}
