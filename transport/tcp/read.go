package tcp

import (
	"errors"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/socket"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// A large frame holds node memory while it arrives, so it has largeTimeout plus a second for
	// every minLargeRate bytes. It may wait for that memory for largeTimeout more.
	largeTimeout = 10 * time.Second
	minLargeRate = 256 << 10
	// reassurePeriod is how often a pong goes out meanwhile, as pings wait behind the frame.
	reassurePeriod = 200 * time.Millisecond
	// maxDiscard is how far past the limit a frame may be and still cost only itself.
	maxDiscard = 256 << 20
)

var pong = encode(&wire.Pong{})

func (c *conn) readFrames() error {
	// Publishes and settles are decoded in place, which spares most of their strings.
	var hot hotFrames
	for {
		size, err := c.reader.Next()
		switch {
		case err != nil:
		case size <= socket.SmallFrame:
			err = c.readFrame(&hot)
		default:
			err = c.readLarge(&hot, size)
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) readFrame(hot *hotFrames) error {
	op, err := c.reader.Load()
	switch {
	case err != nil:
		c.socket.ReleaseMemory()
		return err
	case op == wire.OpPing:
		c.socket.ReleaseMemory()
		return c.socket.Beat(pong)
	case op == wire.OpRequest:
		err = c.request()
	default:
		err = c.translate(op, hot)
	}
	c.socket.ReleaseMemory()
	if err == nil {
		return nil
	}
	refused, ok := errors.AsType[*refusal.Error](err)
	if !ok {
		refused = refusal.New(refusal.BadRequest, "%.40q: %v", op, err)
	}
	return c.refuse(c.reader.ID(), refused)
}

func (c *conn) refuse(id uint64, refused *refusal.Error) error {
	return c.send(&wire.Reply{ID: id, Refusal: refusalFrame(refused)})
}

func (c *conn) readLarge(hot *hotFrames, size int64) error {
	defer c.socket.Heartbeat(reassurePeriod, pong)()
	defer c.socket.SetReadLimit(socket.ReadLimit{Silence: c.timeout})
	allowed := largeTimeout + time.Duration(size/minLargeRate)*time.Second
	c.socket.SetReadLimit(socket.ReadLimit{Silence: c.timeout, Deadline: time.Now().Add(allowed), ForMemory: largeTimeout})
	if size > int64(c.server.maxFrame()) {
		return c.refuseOversize(size)
	}
	return c.readFrame(hot)
}

// refuseOversize refuses a frame without reading it into memory. If the frame does not start
// with its id, only the end of the connection can answer it.
func (c *conn) refuseOversize(size int64) error {
	refused := refusal.New(refusal.TooLarge, "the frame has %d bytes, and this node accepts messages of %d and frames of %d; "+
		"send less or raise the node's limit", size, c.server.Broker.MaxMessage(), c.server.maxFrame())
	if size > int64(c.server.maxFrame())+maxDiscard {
		return refused
	}
	id, err := c.reader.Skim()
	if err != nil {
		return err
	}
	if id == 0 {
		return refused
	}
	if err := c.refuse(id, refused); err != nil {
		return err
	}
	return c.reader.Discard()
}
