package wire

import (
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

// Refusal says why something was not done, or what it waits for. An empty Code is success.
type Refusal struct {
	Code       refusal.Code
	Message    string
	Limit      string
	RetryAfter time.Duration
}

func (r *Refusal) fields(c *coder) {
	text(c, "code", &r.Code)
	text(c, "message", &r.Message)
	text(c, "limit", &r.Limit)
	duration(c, "retry_after_ms", &r.RetryAfter)
}
