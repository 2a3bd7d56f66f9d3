package tcp

import (
	"context"
	"errors"
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

const (
	// A large frame holds node memory while it arrives, so it has largeTimeout to wait for
	// that memory, and then largeTimeout plus a second for every minLargeRate bytes.
	largeTimeout = 10 * time.Second
	minLargeRate = 256 << 10
	// reassurePeriod is how often a pong goes out meanwhile, as pings wait behind the frame.
	reassurePeriod = 200 * time.Millisecond
	// maxDiscard is how far past the limit a frame may be and still cost only itself.
	maxDiscard = 256 << 20
)

func (c *conn) readFrames(ctx context.Context) error {
	// Publishes and settles are decoded in place, which spares most of their strings.
	var hot hotFrames
	for {
		size, err := c.reader.Next()
		switch {
		case err != nil:
		case size <= wire.SmallFrame:
			err = c.readFrame(ctx, &hot, func() {})
		default:
			err = c.readLarge(ctx, &hot, size)
		}
		if err != nil {
			return err
		}
	}
}

// readFrame calls release once the frame's bytes are in other hands.
func (c *conn) readFrame(ctx context.Context, hot *hotFrames, release func()) error {
	op, err := c.reader.Load()
	switch {
	case err != nil:
		release()
		return err
	case op == wire.OpPing:
		release()
		return c.pong()
	case op == wire.OpRequest:
		err = c.request(ctx, release)
	default:
		err = c.translate(op, hot)
		release()
	}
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

func (c *conn) readLarge(ctx context.Context, hot *hotFrames, size int64) error {
	defer c.reassure(ctx)()
	defer func() { c.deadline = time.Time{} }()
	allowed := largeTimeout + time.Duration(size/minLargeRate)*time.Second
	if size > int64(c.server.maxFrame()) {
		c.deadline = time.Now().Add(allowed)
		return c.refuseOversize(size)
	}

	reserving, cancel := context.WithTimeout(ctx, largeTimeout)
	defer cancel()
	release, err := c.server.Broker.AwaitMemory(reserving, int(size))
	if err != nil {
		return &refusal.Error{
			Code: refusal.Overloaded, RetryAfter: time.Second,
			Message: "the node has had no memory for a large frame for " + largeTimeout.String() + "; send it again later or to another node",
		}
	}
	c.deadline = time.Now().Add(allowed)
	return c.readFrame(ctx, hot, release)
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

// reassure sends pongs until the function that it returns is called.
func (c *conn) reassure(ctx context.Context) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	c.server.group.Go(func() {
		ticker := time.NewTicker(reassurePeriod)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = c.pong() // a failure closes the socket, which the reader sees
			case <-ctx.Done():
				return
			}
		}
	})
	return stop
}
