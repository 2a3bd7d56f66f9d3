package openwire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// maxInactivity is our offer for how long either side may be silent. The lower one wins.
	maxInactivity = 30 * time.Second
	minHeartbeat  = 100 * time.Millisecond
	// maxSkipped bounds a frame that is too large but is read past, to refuse it politely.
	// It is ActiveMQ's usual limit on a frame.
	maxSkipped = 100 << 20
)

// NewServer makes a server for OpenWire clients.
func NewServer(b *broker.Broker, ds *special.Destinations, logger *slog.Logger) *jms.Server {
	inflating := make(inflations, maxInflations)
	return jms.NewServer(b, ds, logger, func(s *jms.Socket) error {
		c := connection{socket: s, inflating: inflating, version: newestVersion}
		return c.serve()
	})
}

type connection struct {
	socket    *jms.Socket
	inflating inflations
	version   int32
	// java says that the client is ActiveMQ's own for Java.
	java bool
	// loggedOut says that the client has closed its connection. Its other threads may still write.
	loggedOut bool

	// The rest is set while a client is logged in.
	id        id
	link      *jms.Link
	failsOver bool
	// windowed holds the producers that wait to hear when their bytes are free again.
	windowed map[id]bool
	adviser  id
}

func (c *connection) serve() error {
	defer c.closeLink() //nolint:errcheck // nobody is left to tell
	if err := c.greet(); err != nil {
		return err
	}
	for {
		cmd, refused, err := c.read()
		if m, ok := cmd.(*message); ok && refused == nil && c.link != nil {
			m.fault = m.unpack(c.socket.MaxMessage(), c.inflating)
		}
		c.socket.AdmitFrame()
		switch {
		case err != nil:
			return err
		case refused != nil:
			err = c.refuseUnread(cmd, refused)
		default:
			err = c.handle(cmd)
		}
		if err != nil {
			return err
		}
	}
}

func (c *connection) closeLink() *refusal.Error {
	link := c.link
	if c.link = nil; link == nil {
		return nil
	}
	return link.Close()
}

func long(name string, n int64) javaio.Entry {
	return javaio.Entry{Name: name, Value: javaio.Value{Type: javaio.Long, Bits: n}}
}

// greet agrees on the wire format. An option that we leave out is off for both sides.
func (c *connection) greet() error {
	c.queue(&wireFormat{version: newestVersion, options: []javaio.Entry{
		long("MaxInactivityDuration", maxInactivity.Milliseconds()),
		long("MaxInactivityDurationInitalDelay", (maxInactivity / 3).Milliseconds()), // so spelt on the wire
		long("MaxFrameSize", math.MaxInt64),
		{Name: "TcpNoDelayEnabled", Value: javaio.Value{Type: javaio.Boolean, Bits: 1}},
		{Name: "ProviderName", Value: javaio.Text("Sluice")},
	}})
	cmd, refused, err := c.read()
	if err != nil {
		return err
	}
	theirs, ok := cmd.(*wireFormat)
	if !ok || refused != nil {
		return errors.New("the client did not greet in OpenWire")
	}
	if theirs.version < oldestVersion {
		return c.fail(refusal.New(refusal.BadRequest, "OpenWire version %d is too old; use a client with version %d or later",
			theirs.version, oldestVersion))
	}
	c.version = min(theirs.version, newestVersion)
	var inactivity time.Duration
	for _, option := range theirs.options {
		c.java = c.java || option.Name == "ProviderName" && option.String() == "ActiveMQ"
		if option.Name == "MaxInactivityDuration" && option.Bits > 0 {
			inactivity = time.Duration(min(option.Bits, maxInactivity.Milliseconds())) * time.Millisecond
		}
	}
	// ActiveMQ looks once a period for a whole silent period, so it too allows up to two.
	c.socket.In.AllowSilence(2 * inactivity)
	if inactivity > 0 {
		beat, err := appendFrame(nil, c.version, &bare{of: kindKeepAlive})
		if err != nil {
			return err
		}
		c.socket.Heartbeat(max(inactivity/3, minHeartbeat), beat)
	}
	c.queue(&brokerInfo{id: newBrokerID(), name: "sluice"})
	return nil
}

// read returns the next command. With a refusal, only its first fields could be read.
func (c *connection) read() (command, *refusal.Error, error) {
	if err := c.socket.In.NextFrame(); err != nil {
		return nil, nil, err
	}
	var length uint32
	if err := binary.Read(c.socket.In, binary.BigEndian, &length); err != nil {
		return nil, nil, err
	}
	limit, skippable := socket.SmallFrame, socket.SmallFrame
	if c.link != nil {
		limit += c.socket.MaxMessage()
		skippable = max(limit, maxSkipped)
	}
	if length == 0 || int64(length) > int64(skippable) {
		return nil, nil, c.fail(tooLarge(length, limit))
	}
	kept := int(length)
	if kept > limit {
		kept = socket.SmallFrame
	}
	frame, err := c.socket.ReadFrame(c.socket.In, kept)
	if err == nil {
		_, err = c.socket.In.Discard(int(length) - kept)
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok && !c.failsOver { // which just sends it again
		return nil, nil, c.fail(refused)
	} else if err != nil {
		return nil, nil, err
	}
	cmd, err := decode(frame, c.version)
	if m, ok := cmd.(*message); ok && err != nil {
		m.size = messageOverhead + int(length)
	}
	switch {
	case kept < int(length):
		return cmd, tooLarge(length, limit), nil
	case err != nil:
		return cmd, refusal.New(refusal.BadRequest, "%v", err), nil
	}
	return cmd, nil, nil
}

func tooLarge(length uint32, limit int) *refusal.Error {
	return refusal.New(refusal.TooLarge, "an OpenWire frame has %d bytes; send between 1 and %d", length, limit)
}

// refuseUnread fails a send that could not be read. After any other such command we no
// longer know what the client believes, so the connection ends.
func (c *connection) refuseUnread(cmd command, refused *refusal.Error) error {
	m, ok := cmd.(*message)
	if !ok || c.link == nil || m.ID == (jmsmodel.MessageID{}) {
		return c.fail(refused)
	}
	c.send(m, refused)
	return nil
}

func (c *connection) queue(cmd command) {
	var err error
	c.socket.Queue(func(out []byte) []byte {
		out, err = appendFrame(out, c.version, cmd)
		return out
	})
	if err != nil {
		c.report(refusal.New(refusal.TooLarge, "a command of type %d cannot be put in OpenWire: %v", cmd.kind(), err))
		c.socket.Hangup()
	}
}

// report tells the client's ExceptionListener.
func (c *connection) report(err *refusal.Error) {
	c.queue(&connectionError{failure: exceptionFor(err, plainException)})
}

// fail reports a refusal that ends the connection.
func (c *connection) fail(err *refusal.Error) error {
	c.report(err)
	return fmt.Errorf("refused: %w", err)
}

// answer is the function that tells the client how a command ended.
func (c *connection) answer(cmd command, class string) request.Done {
	h, failsOver := *cmd.head(), c.failsOver
	return func(err *refusal.Error) {
		switch {
		case err != nil && err.Code == refusal.Unavailable && failsOver:
			c.socket.Hangup() // it will ask another node
		case err != nil && h.wantsAnswer:
			c.queue(&response{to: h.number, failure: exceptionFor(err, class)})
		case err != nil:
			c.report(err)
		case h.wantsAnswer:
			c.queue(&response{to: h.number})
		}
	}
}
