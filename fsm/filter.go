package fsm

import (
	"strconv"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// Filter chooses messages. A field that is zero lets all pass.
type Filter struct {
	// ID is a message's number, or a JMSMessageID.
	ID     string
	Key    queue.Key
	Where  string
	State  queue.State
	Origin destination.Name
	// Since leaves out what was acked longer ago.
	Since time.Duration
	// Expired lets a redrive, a move or a replay bring back messages whose time to live has ended.
	Expired bool
	// Count is the most that are chosen.
	Count int64
}

// Code lists the stored fields.
func (f *Filter) Code(c *codec.Coder) {
	codec.String(c, &f.ID)
	f.Key.Code(c)
	codec.String(c, &f.Where)
	codec.String(c, &f.State)
	codec.String(c, &f.Origin)
	codec.Int(c, &f.Since)
	codec.Bool(c, &f.Expired)
	codec.Int(c, &f.Count)
}

// Values lists the fields that are set, under the names that a request gives them.
func (f *Filter) Values() (values []Value) {
	add := func(set bool, name, text string) {
		if set {
			values = append(values, Value{name, text})
		}
	}
	add(f.ID != "", "id", f.ID)
	add(f.Key != "", "key", string(f.Key))
	add(f.Where != "", "where", f.Where)
	add(f.State != "", "state", string(f.State))
	add(f.Origin != "", "origin", string(f.Origin))
	add(f.Since != 0, "since", limits.FormatDuration(f.Since))
	add(f.Expired, "expired", "true")
	add(f.Count != 0, "limit", strconv.FormatInt(f.Count, 10))
	return values
}
