package fsm

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

func codeRefusal(c *codec.Coder, refused **refusal.Error) {
	present := *refused != nil
	if codec.Bool(c, &present); !present {
		return
	}
	if c.Reading() {
		*refused = new(refusal.Error)
	}
	r := *refused
	codec.String(c, &r.Code)
	codec.String(c, &r.Message)
	codec.String(c, &r.Limit)
	codec.Int(c, &r.RetryAfter)
}
