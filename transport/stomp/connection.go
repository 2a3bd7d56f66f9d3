package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/special"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
	"github.com/sluicemq/sluice/transport/internal/socket"
)

const (
	// minHeartbeat is the shortest interval that we keep or expect.
	minHeartbeat = 100 * time.Millisecond
	// serverName has the word by which clients such as stomp-php choose ActiveMQ's headers.
	serverName = "Sluice (compatible with ActiveMQ)"
)

// NewServer makes a server for STOMP clients.
func NewServer(b *broker.Broker, ds *special.Destinations, logger *slog.Logger) *jms.Server {
	return jms.NewServer(b, ds, logger, func(s *jms.Socket) error {
		c := connection{
			socket: s,
			// CONNECT and CONNECTED are in the first version's form, whichever they agree on.
			reader:       reader{in: s.In.Reader, version: v10, maxBody: socket.SmallFrame, memory: s},
			commits:      newCommits(),
			transactions: map[string]int64{},
			temporaries:  map[jmsmodel.Destination]bool{},
		}
		return c.serve()
	})
}

type connection struct {
	socket *jms.Socket
	reader
	link *jms.Link
	// These count the messages, the transactions, and the subscriptions that had to be given a name.
	sent, begun, unnamed int64
	// transactions has the numbers of those that are open.
	transactions map[string]int64
	commits      *commits
	temporaries  map[jmsmodel.Destination]bool
}

func (c *connection) serve() error {
	err := c.connect()
	if err != nil {
		return err
	}
	var f *frame
	for {
		if f, err = c.next(); err != nil || f.command == "DISCONNECT" {
			break
		}
		done, handle := c.answer(f), handlers[f.command]
		if handle == nil {
			refused := unexpected(f)
			done(refused)
			c.stopConsumers()
			err = refused
			break
		}
		if refused := handle(c, f, done); refused != nil {
			done(refused)
		}
	}
	if err != nil {
		_ = c.link.Close() // nobody is left to tell
		return err
	}
	c.stopConsumers()
	c.answer(f)(c.link.Close())
	return io.EOF
}

func (c *connection) stopConsumers() {
	c.commits.await()
	c.link.Consumers.StopAll(jms.UnknownSerial)
}

// next returns the next frame. One that cannot be read is answered, and ends the connection.
func (c *connection) next() (*frame, error) {
	defer c.socket.AdmitFrame()
	for {
		if err := c.socket.In.NextFrame(); err != nil {
			return nil, err
		}
		f, err := c.read()
		if refused, ok := errors.AsType[*refusal.Error](err); ok {
			c.answer(f)(refused)
		}
		if err != nil || f.command != "" {
			return f, err
		}
	}
}

func (c *connection) queue(f *frame) {
	c.socket.Queue(func(out []byte) []byte { return f.appendTo(out, c.version) })
}

// answer is the function that tells the client how a frame ended.
func (c *connection) answer(f *frame) request.Done {
	receipt, wanted := f.lookup("receipt")
	return func(err *refusal.Error) {
		answer := &frame{command: "RECEIPT"}
		if err != nil {
			answer = errorFrame(err)
		}
		if wanted {
			answer.headers = append(answer.headers, header{"receipt-id", receipt})
		}
		if wanted || err != nil {
			c.queue(answer)
		}
	}
}

func errorFrame(err *refusal.Error) *frame {
	text := jms.Describe(err)
	return &frame{command: "ERROR", body: []byte(text), headers: []header{
		{"message", text}, {"content-type", "text/plain"}, {"content-length", strconv.Itoa(len(text))},
	}}
}

func (c *connection) connect() error {
	f, err := c.next()
	if err != nil {
		return err
	}
	if refused := c.login(f); refused != nil {
		c.answer(f)(refused)
		return refused
	}
	return nil
}

func (c *connection) login(f *frame) *refusal.Error {
	if f.command != "CONNECT" && f.command != "STOMP" {
		return refusal.New(refusal.Unauthenticated, "%.40q came first; begin with CONNECT", f.command)
	}
	agreed, err := negotiate(f.get("accept-version"))
	if err != nil {
		return err
	}
	theirs, ours, err := heartbeats(f.get("heart-beat"))
	if err != nil {
		return err
	}
	c.link, err = c.socket.Open(jms.Client{
		Login: auth.Login{User: f.get("login"), Password: f.get("passcode"), Protocol: "stomp"},
		ID:    f.get("client-id"), LeavesUnanswered: true,
		Failed: func(err *refusal.Error) {
			c.socket.Queue(func(out []byte) []byte { return errorFrame(err).appendTo(out, agreed) })
		},
	})
	if err != nil {
		return err
	}
	connected := &frame{command: "CONNECTED", headers: []header{
		{"version", string(agreed)}, {"server", serverName}, {"session", cmp.Or(f.get("client-id"), c.link.ID)},
		{"heart-beat", fmt.Sprintf("%d,%d", ours.Milliseconds(), theirs.Milliseconds())},
	}}
	if id := cmp.Or(f.get("request-id"), f.get("receipt")); id != "" {
		connected.headers = append(connected.headers, header{"response-id", id}, header{"receipt-id", id})
	}
	c.queue(connected)
	c.version, c.maxBody = agreed, c.socket.MaxMessage()
	c.socket.In.AllowSilence(3 * theirs) // a beat may be late or lost
	if ours > 0 {
		c.socket.Heartbeat(ours-ours/20, []byte("\n"))
	}
	return nil
}

func negotiate(accepted string) (best version, _ *refusal.Error) {
	for name := range strings.SplitSeq(cmp.Or(accepted, string(v10)), ",") {
		if v := version(strings.TrimSpace(name)); escapers[v] != nil {
			best = max(best, v)
		}
	}
	if best == "" {
		return "", refusal.New(refusal.BadRequest, "accept-version is %.40q; offer 1.0, 1.1 or 1.2", accepted)
	}
	return best, nil
}

// heartbeats reads how often the client will beat, and how often it wants us to.
func heartbeats(offer string) (theirs, ours time.Duration, _ *refusal.Error) {
	first, second, _ := strings.Cut(cmp.Or(offer, "0,0"), ",")
	var intervals [2]time.Duration
	for i, text := range []string{first, second} {
		millis, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil {
			return 0, 0, refusal.New(refusal.BadRequest, "heart-beat is %.40q; give two numbers of milliseconds, such as 10000,10000", offer)
		}
		if millis > 0 {
			intervals[i] = max(time.Duration(millis)*time.Millisecond, minHeartbeat)
		}
	}
	return intervals[0], intervals[1], nil
}
