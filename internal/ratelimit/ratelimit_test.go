package ratelimit

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestHeadersAreStructuredFields(t *testing.T) {
	for name, c := range map[string]struct {
		status               Status
		policy, state, retry string
	}{
		"a grant rounds up":          {Status{"api", 100, 99, 10 * time.Millisecond, 0}, `"api";q=100`, `"api";r=99;t=1`, ""},
		"a refusal names one moment": {Status{"api", 5, 0, time.Hour, 12 * time.Second}, `"api";q=5`, `"api";r=0;t=12`, "12"},
		"permits have no reset":      {Status{"db", 20, 3, 0, 0}, `"db";q=20`, `"db";r=3`, ""},
		"a breaker has no count":     {Status{"bank", 0, 0, 0, 1500 * time.Millisecond}, "", "", "2"},
		"a name stays one string":    {Status{`é";\`, 1, 1, 0, 0}, `"%C3%A9%22%3B%5C";q=1`, `"%C3%A9%22%3B%5C";r=1`, ""},
		"an integer has 15 digits":   {Status{"x", 1e15, 1e15, 0, 0}, `"x";q=999999999999999`, `"x";r=999999999999999`, ""},
	} {
		h := http.Header{}
		c.status.SetHeaders(h)
		if h.Get("RateLimit-Policy") != c.policy || h.Get("RateLimit") != c.state || h.Get("Retry-After") != c.retry {
			t.Errorf("%s: got %v, want %s, %s and %q", name, h, c.policy, c.state, c.retry)
		}
	}
}

func TestOddKeysStayShortAndApart(t *testing.T) {
	long := strings.Repeat("k", 5000)
	seen := map[string]bool{}
	for _, text := range []string{long + "a", long + "b", "\xff", "\xfe"} {
		key := Key(text)
		if len(key) > maxKey || seen[key] || key != Key(text) || key == text {
			t.Errorf("%.10q became %q", text, key)
		}
		seen[key] = true
	}
	if key := Key("big-shop"); key != "big-shop" {
		t.Errorf("a plain key became %q, which no override would match", key)
	}
}

func TestARefusalsWaitRoundsUpWithoutOverflow(t *testing.T) {
	for wait, want := range map[time.Duration]int64{0: 0, 1: 1, time.Second: 1000, math.MaxInt64: 9_223_372_036_855} {
		if got := NewRefusal("quota_exceeded", "", "api", wait).RetryAfterMS; got != want {
			t.Errorf("%v became %d ms, want %d", wait, got, want)
		}
	}
}
