package tcp

import (
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
	"github.com/sluicemq/sluice/transport/wire"
)

// writeEvents sends each batch of the session's events in as few writes as it can.
func (c *conn) writeEvents() error {
	defer c.finishRequests()
	var frames eventFrames
	return c.socket.Pump(c.socket.Context(), c.session, func(batch []broker.Event) (err error) {
		for len(batch) > 0 && err == nil {
			out := wire.NewBuffer()
			for ; len(batch) > 0 && len(out.Bytes()) < socket.Chunk; batch = batch[1:] {
				frames.add(out, batch[0])
			}
			err = c.socket.Write(out.Bytes())
			out.Free()
		}
		return err
	})
}

// eventFrames is reused, so that the common events allocate nothing.
type eventFrames struct {
	reply   wire.Reply
	deliver wire.Deliver
}

func (f *eventFrames) add(out *wire.Buffer, event broker.Event) {
	switch e := event.(type) {
	case *broker.Reply:
		f.reply = wire.Reply{
			ID: uint64(e.Request), MessageID: e.ID, Duplicate: e.Duplicate, Window: e.Window,
			Refusal: refusalFrame(e.Err), Split: e.Split, KeyHeader: e.KeyHeader, Prefetch: max(e.Prefetch, 0),
			Grant: wire.Grant{
				Permit: e.Grant.Permit, Detached: e.Grant.Detached, Quota: e.Grant.Quota, Capacity: max(e.Grant.Limit, 0),
				Remaining: max(e.Grant.Remaining, 0), Reset: e.Grant.Reset,
			},
		}
		out.Add(&f.reply)
	case *broker.Delivery:
		f.deliver = wire.Deliver{Consumer: uint64(e.Consumer), Tag: e.Tag, Delivery: e.Delivery}
		out.Add(&f.deliver)
		f.deliver = wire.Deliver{} // or it would pin the body
	case *broker.Blocked:
		out.Add(&wire.Blocked{ID: uint64(e.Request), Refusal: refusalFrame(e.Cause)})
	case *broker.Recall:
		out.Add(&wire.Recall{Consumer: uint64(e.Consumer)})
	case *broker.Stopped:
		out.Add(&wire.Stopped{Consumer: uint64(e.Consumer), Refusal: refusalFrame(e.Cause)})
	case *broker.Draining:
		out.Add(&wire.Draining{})
	}
}

func refusalFrame(e *refusal.Error) wire.Refusal {
	if e == nil {
		return wire.Refusal{}
	}
	return wire.Refusal(*e)
}
