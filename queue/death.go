package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Death is where and why a message died, if it is a dead letter already when it is stored.
type Death struct {
	Origin destination.Name
	Reason string
}

// Code lists the logged fields.
func (d *Death) Code(c *codec.Coder) {
	codec.String(c, &d.Origin)
	codec.String(c, &d.Reason)
}

// Note works on a nil Death too, and then returns nil.
func (d *Death) Note() *Note {
	if d == nil {
		return nil
	}
	return &Note{Origin: d.Origin, Dead: true, why: why{reason: d.Reason}}
}
