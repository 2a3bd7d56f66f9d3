package ratelimit

import "time"

// Refusal is the JSON body of a refused request.
type Refusal struct {
	Code         string `json:"code"`
	Message      string `json:"message"`
	Limit        string `json:"limit,omitempty"`
	RetryAfterMS int64  `json:"retry_after_ms,omitempty"`
}

// NewRefusal rounds retryAfter up to a millisecond.
func NewRefusal(code, message, limit string, retryAfter time.Duration) Refusal {
	return Refusal{code, message, limit, Millis(retryAfter)}
}

// Millis rounds up, so that a caller who waits that long is not early.
func Millis(d time.Duration) int64 { return roundUp(d, time.Millisecond) }

// roundUp counts d in units. It holds for the longest Duration too, which a slow quota can report.
func roundUp(d, unit time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return int64((d-1)/unit) + 1
}
