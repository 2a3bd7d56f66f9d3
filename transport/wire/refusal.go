package wire

import (
	"github.com/sluicemq/sluice/internal/refusal"
)

// Refusal is a refusal.Error in a frame, where an empty Code is success.
type Refusal refusal.Error

func (r *Refusal) fields(c *coder) {
	text(c, "code", &r.Code)
	text(c, "message", &r.Message)
	text(c, "limit", &r.Limit)
	duration(c, "retry_after_ms", &r.RetryAfter)
}
