package openwire

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
)

const (
	greetTimeout = 10 * time.Second
	// brokerTimeout is how long a broker may be silent, or leave what is written unread.
	brokerTimeout = 2 * time.Minute
	// answerTimeout is long because a broker lists all its scheduled messages before it answers.
	answerTimeout = 10 * time.Minute
	// maxReceived bounds a frame from a broker, and an inflated body. It is more than any node takes.
	// Of a larger frame, the first headOfFrame bytes are read for the message's id.
	maxReceived = 64 << 20
	headOfFrame = 64 << 10
)

// Remote says how to reach ActiveMQ.
type Remote struct {
	Address        string
	TLS            *tls.Config
	User, Password string
}

// Exception is a broker's refusal.
type Exception struct{ Class, Message string }

func (e *Exception) Error() string {
	return e.Class[strings.LastIndexByte(e.Class, '.')+1:] + ": " + e.Message
}

// Client is a connection to ActiveMQ, with one session and one producer. It is for one goroutine at a time.
// After an error other than an *Exception it is of no more use.
type Client struct {
	conn       net.Conn
	in         *bufio.Reader
	version    int32
	connection id
	// lastID numbers consumers, messages, transactions and temporary queues.
	lastID int64
	// alive ends with the connection, and has the cause.
	alive context.Context
	fail  context.CancelCauseFunc

	writing sync.Mutex

	mu          sync.Mutex
	lastCommand int32
	awaited     map[int32]chan exception
	consumers   map[id]*Consumer
	durables    chan []Source
	// inDoubt counts the XA transactions in the last answer that listed any.
	inDoubt int
}

// Dial connects and logs in. ActiveMQ admits one connection with a client id at a time; "" asks for a new id.
func (r *Remote) Dial(ctx context.Context, clientID string) (*Client, error) {
	return r.dial(ctx, clientID)
}

// dial sends the preamble between the greeting and the login.
func (r *Remote) dial(ctx context.Context, clientID string, preamble ...command) (*Client, error) {
	c, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	if clientID == "" {
		clientID = c.connection.connection
	}
	login := &loginRequest{connectionInfo{connection: c.connection, clientID: clientID, user: r.User, password: r.Password}}
	if err = c.call(ctx, append(preamble, login)...); err == nil {
		err = c.call(ctx, &sessionRequest{session: c.member(kindSessionID, 0)}, &producerInfo{producer: c.member(kindProducerID, 1)})
	}
	if err != nil {
		c.fail(err)
		return nil, err
	}
	return c, nil
}

func (r *Remote) connect(ctx context.Context) (*Client, error) {
	dialer := &net.Dialer{Timeout: greetTimeout}
	dial := dialer.DialContext
	if r.TLS != nil {
		dial = (&tls.Dialer{NetDialer: dialer, Config: r.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", r.Address)
	if err != nil {
		return nil, err
	}
	c := &Client{
		conn: conn, in: bufio.NewReaderSize(conn, headOfFrame), version: newestVersion,
		connection: id{kind: kindConnectionID, connection: "ID:sluice-" + rand.Text() + ":1"},
		awaited:    map[int32]chan exception{}, consumers: map[id]*Consumer{}, durables: make(chan []Source, 1),
	}
	c.alive, c.fail = context.WithCancelCause(context.Background())
	context.AfterFunc(c.alive, func() { conn.Close() })
	inactivity, err := c.greet()
	if err != nil {
		c.fail(err)
		return nil, fmt.Errorf("%s does not greet in OpenWire: %w; give the port of ActiveMQ's tcp:// or ssl:// connector", r.Address, err)
	}
	go func() { c.fail(fmt.Errorf("the connection to ActiveMQ was lost: %w", c.listen())) }()
	go c.beat(max(inactivity/3, minHeartbeat))
	return c, nil
}

// greet agrees on the wire format, and returns how long the broker lets us be silent.
func (c *Client) greet() (time.Duration, error) {
	err := c.write(&wireFormat{version: newestVersion, options: []javaio.Entry{
		long("MaxInactivityDuration", maxInactivity.Milliseconds()),
		long("MaxInactivityDurationInitalDelay", (maxInactivity / 3).Milliseconds()),
		long("MaxFrameSize", math.MaxInt64),
		{Name: "TcpNoDelayEnabled", Value: javaio.Value{Type: javaio.Boolean, Bits: 1}},
	}})
	if err != nil {
		return 0, err
	}
	frame, _, err := c.readFrame(greetTimeout, headOfFrame)
	if err != nil {
		return 0, err
	}
	var theirs wireFormat
	if err := c.decode(frame, &theirs); err != nil {
		return 0, err
	}
	if theirs.version < oldestVersion {
		return 0, fmt.Errorf("its version is %d, and the oldest that Sluice speaks is %d", theirs.version, oldestVersion)
	}
	c.version = min(theirs.version, newestVersion)
	inactivity := maxInactivity
	for _, option := range theirs.options {
		if option.Name == "MaxInactivityDuration" && option.Bits > 0 {
			inactivity = time.Duration(min(option.Bits, maxInactivity.Milliseconds())) * time.Millisecond
		}
	}
	return inactivity, nil
}

// beat asks for an answer, so that a broker which keeps no watch itself is heard from too.
func (c *Client) beat(period time.Duration) {
	for ticks := time.Tick(period); c.write(&bare{header{wantsAnswer: true}, kindKeepAlive}) == nil; {
		select {
		case <-ticks:
		case <-c.alive.Done():
		}
	}
}

// Close waits until the broker has let go of the client id, and of all that was not acked.
func (c *Client) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), greetTimeout)
	defer cancel()
	if c.call(ctx, &remove{object: c.connection, lastSeen: noneSeen}) == nil {
		_ = c.write(&bare{of: kindShutdown}) // it only spares the broker's log a warning
	}
	c.fail(net.ErrClosed)
}

// member is the id of the session, or of its producer or a consumer.
func (c *Client) member(k kind, value int64) id {
	return id{kind: k, connection: c.connection.connection, session: 1, value: value}
}

func (c *Client) newID() int64 {
	c.lastID++
	return c.lastID
}

func (c *Client) write(commands ...command) (err error) {
	var frames []byte
	for _, cmd := range commands {
		if frames, err = appendFrame(frames, c.version, cmd); err != nil {
			return err
		}
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err = c.conn.SetWriteDeadline(time.Now().Add(brokerTimeout)); err == nil {
		_, err = c.conn.Write(frames)
	}
	if err != nil {
		c.fail(fmt.Errorf("the connection to ActiveMQ was lost: %w", err))
	}
	return context.Cause(c.alive)
}

// call sends commands, and waits for the answer to the last. The broker carries them out in order.
func (c *Client) call(ctx context.Context, commands ...command) error {
	answer := make(chan exception, 1)
	c.mu.Lock()
	c.lastCommand = c.lastCommand%math.MaxInt32 + 1
	*commands[len(commands)-1].head() = header{c.lastCommand, true}
	c.awaited[c.lastCommand] = answer
	c.mu.Unlock()
	if err := c.write(commands...); err != nil {
		return err
	}
	select {
	case e := <-answer:
		if e.class != "" {
			return &Exception{e.class, e.message}
		}
		return context.Cause(c.alive)
	case <-time.After(answerTimeout):
		c.fail(fmt.Errorf("ActiveMQ gave no answer within %v", answerTimeout))
	case <-ctx.Done():
		c.fail(ctx.Err())
	case <-c.alive.Done():
	}
	return context.Cause(c.alive)
}

// readFrame keeps all of a frame of up to limit bytes, and the head of a larger one.
func (c *Client) readFrame(patience time.Duration, limit int) (frame []byte, length int, _ error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, 0, err
	}
	var announced int32
	if err := binary.Read(c.in, binary.BigEndian, &announced); err != nil {
		return nil, 0, err
	}
	if length = int(announced); length <= 0 || length > limit && limit == headOfFrame {
		return nil, 0, fmt.Errorf("a frame has %d bytes", length)
	}
	kept := length
	if length > limit {
		kept = headOfFrame
	}
	frame = make([]byte, kept)
	if _, err := io.ReadFull(c.in, frame); err != nil {
		return nil, 0, err
	}
	_, err := c.in.Discard(length - kept)
	return frame, length, err
}

func (c *Client) decode(frame []byte, cmd command) error {
	coder := coder{javaio.NewReader(frame[1:]), c.version}
	cmd.code(&coder)
	return coder.Err()
}

// listen never waits for the client's user, since the broker answers in the same stream as it delivers.
func (c *Client) listen() error {
	for {
		frame, length, err := c.readFrame(brokerTimeout, maxReceived)
		if err != nil {
			return err
		}
		switch frame[0] {
		case kindResponse, kindExceptionResponse:
			err = c.answered(frame)
		case kindXidsResponse:
			err = c.recovered(frame)
		case kindDispatch:
			err = c.dispatched(frame, length)
		case kindDurables:
			var list durableList
			if err = c.decode(frame, &list); len(c.durables) == 0 && err == nil {
				c.durables <- list.durables
			}
		case kindConnectionError:
			var e connectionError
			err = errors.Join(c.decode(frame, &e), &Exception{e.failure.class, e.failure.message})
			return errors.New(err.Error()) // it refuses no one call
		case kindShutdown:
			return errors.New("the broker is stopping")
		}
		if err != nil {
			return err
		}
	}
}

func (c *Client) answered(frame []byte) error {
	var r response
	if frame[0] == kindExceptionResponse {
		r.failure.class = plainException // which has the failure read
	}
	if err := c.decode(frame, &r); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer, ok := c.awaited[r.to]; ok {
		delete(c.awaited, r.to)
		answer <- r.failure
	} else if r.failure.class != "" {
		return errors.New((&Exception{r.failure.class, r.failure.message}).Error())
	}
	return nil
}

// TemporaryQueue makes a queue that lasts as long as the connection.
func (c *Client) TemporaryQueue(ctx context.Context) (jmsmodel.Destination, error) {
	d := jmsmodel.Destination{Kind: jmsmodel.TempQueue, Name: fmt.Sprint(c.connection.connection, ":", c.newID())}
	return d, c.call(ctx, &destinationRequest{connection: c.connection, destination: d})
}

// Send gives each message an id, and returns when the broker has dealt with the last.
func (c *Client) Send(ctx context.Context, messages ...*jmsmodel.Message) error {
	commands := make([]command, len(messages))
	for i, m := range messages {
		commands[i] = c.outgoing(m)
	}
	return c.call(ctx, commands...)
}

// Post is Send without the wait, for a queue that has no room until the caller has read from it.
// A refusal ends the connection.
func (c *Client) Post(m *jmsmodel.Message) error { return c.write(c.outgoing(m)) }

// outgoing asks for an answer, or a broker that is short of room would stop reading.
func (c *Client) outgoing(m *jmsmodel.Message) *message {
	m.ID = jmsmodel.MessageID{Connection: c.connection.connection, Session: 1, Producer: 1, Sequence: c.newID()}
	packed := pack(m, 0)
	packed.wantsAnswer = true
	return packed
}
