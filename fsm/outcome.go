package fsm

import (
	"fmt"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
)

// Outcome is how a command ended.
type Outcome struct {
	Refusal *refusal.Error
	// ID is a publish's first message id.
	ID uint64
	// Duplicate says that a dedup id was known, and ID is the earlier message's.
	Duplicate bool
}

// decision is the outcome of the numbers after the previous decision's, up to seq.
type decision struct {
	seq uint64
	Outcome
}

func newDecision(seq uint64, outcome Outcome, level codec.Level) decision {
	if r := outcome.Refusal; r != nil && level >= codec.NoWording {
		outcome.Refusal = &refusal.Error{Code: r.Code, Limit: r.Limit, RetryAfter: r.RetryAfter}
	}
	return decision{seq, outcome}
}

// worded is the outcome as a resend hears it.
func (d *decision) worded() Outcome {
	if d.Refusal == nil || d.Refusal.Message != "" {
		return d.Outcome
	}
	r := *d.Refusal
	cause := r.Code.Info().Meaning
	if r.Limit != "" {
		cause += fmt.Sprintf(" (%q)", r.Limit)
	}
	r.Message = "the publish was refused when it was first sent, and is not stored: " + cause + "; publish it anew once that is mended"
	return Outcome{Refusal: &r}
}

func (d *decision) Code(c *codec.Coder) {
	codec.Int(c, &d.seq)
	refused := d.Refusal != nil
	if codec.Bool(c, &refused); refused {
		if c.Reading() {
			d.Refusal = new(refusal.Error)
		}
		codec.String(c, &d.Refusal.Code)
		codec.String(c, &d.Refusal.Message)
		codec.String(c, &d.Refusal.Limit)
		codec.Int(c, &d.Refusal.RetryAfter)
	}
	codec.Int(c, &d.ID)
	codec.Bool(c, &d.Duplicate)
}

func (d *decision) weight() int {
	const fields = 12
	if r := d.Refusal; r != nil {
		return 2*fields + len(r.Code) + len(r.Message) + len(r.Limit)
	}
	return fields
}
