package ratelimit

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// maxInteger is the largest integer of a structured field (RFC 9651).
const maxInteger = 999_999_999_999_999

// Status is one quota's state after a grant or a refusal.
type Status struct {
	Quota string
	// Limit is 0 if there is no count to report, as for a breaker.
	Limit, Remaining int64
	// Reset is how long until the quota is whole again; 0 if time alone does not do that.
	Reset time.Duration
	// RetryAfter is set after a refusal that waiting can mend.
	RetryAfter time.Duration
}

// SetHeaders adds the quota to RateLimit-Policy and RateLimit, which are lists, and sets
// Retry-After if there is a time to give.
func (s Status) SetHeaders(header http.Header) {
	if s.RetryAfter > 0 {
		header.Set("Retry-After", seconds(s.RetryAfter))
		s.Reset = s.RetryAfter // the draft wants both to name the same moment
	}
	if s.Limit == 0 {
		return
	}
	// A field's string is printable ASCII, and a quota's name need not be.
	name := `"` + url.PathEscape(s.Quota) + `"`
	state := fmt.Sprintf("%s;r=%d", name, min(s.Remaining, maxInteger))
	if s.Reset > 0 {
		state += ";t=" + seconds(s.Reset)
	}
	header.Add("RateLimit-Policy", fmt.Sprintf("%s;q=%d", name, min(s.Limit, maxInteger)))
	header.Add("RateLimit", state)
}

// seconds rounds up, so that a caller who waits that long is not early.
func seconds(d time.Duration) string { return strconv.FormatInt(roundUp(d, time.Second), 10) }
