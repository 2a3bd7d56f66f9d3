package wire

import (
	"time"

	"github.com/sluicemq/sluice/internal/message"
)

// The frames that a node sends.
const (
	OpIdentity Op = "identity"
	OpWelcome  Op = "welcome"
	OpNodes    Op = "nodes"
	OpPong     Op = "pong"
	OpReply    Op = "reply"
	OpBlocked  Op = "blocked"
	OpDeliver  Op = "deliver"
	OpRecall   Op = "recall"
	OpStopped  Op = "stopped"
	OpDraining Op = "draining"
	OpClose    Op = "close"
)

// MissedHeartbeats is how many heartbeat periods of silence end a connection.
const MissedHeartbeats = 3

// Welcome accepts a Hello and states the node's limits.
type Welcome struct {
	Version   int
	Heartbeat time.Duration
	// Window is each producer's window until a Reply gives another.
	Window     int
	MaxMessage int
	MaxFrame   int
	// MaxRequests bounds the requests that have no reply yet.
	MaxRequests int
}

// Op implements Frame.
func (*Welcome) Op() Op { return OpWelcome }

func (f *Welcome) fields(c *coder) {
	number(c, "version", &f.Version)
	duration(c, "heartbeat_ms", &f.Heartbeat)
	number(c, "window", &f.Window)
	number(c, "max_message", &f.MaxMessage)
	number(c, "max_frame", &f.MaxFrame)
	number(c, "max_requests", &f.MaxRequests)
}

// Pong is a node's sign of life.
type Pong struct{}

// Op implements Frame.
func (*Pong) Op() Op { return OpPong }

func (*Pong) fields(*coder) {}

// Grant describes the tightest quota of an Acquire, also after a refusal.
type Grant struct {
	Permit uint64
	// Detached says that the permit ends by time, and can be released on any connection.
	Detached  bool
	Quota     string
	Capacity  int64
	Remaining int64
	Reset     time.Duration
}

func (g *Grant) fields(c *coder) {
	number(c, "permit", &g.Permit)
	flag(c, "detached", &g.Detached)
	text(c, "quota", &g.Quota)
	number(c, "capacity", &g.Capacity)
	number(c, "remaining", &g.Remaining)
	duration(c, "reset_ms", &g.Reset)
}

// Reply is the one answer to the frame that had this ID.
type Reply struct {
	ID uint64
	// MessageID, Duplicate and Window answer a Publish or a Commit.
	MessageID uint64
	Duplicate bool
	Window    int
	Refusal
	// Split turns back a Mixed publish: quota_exceeded if its key needs a producer of its own, and overloaded if it
	// came after such a one. KeyHeader is then the header that is the key of a message with none.
	Split     bool
	KeyHeader string
	// Prefetch answers a Consume.
	Prefetch int
	// Grant answers an Acquire.
	Grant
	// Status and Body answer a Request.
	Status int
	Body   []byte
}

// Op implements Frame.
func (*Reply) Op() Op { return OpReply }

func (f *Reply) fields(c *coder) {
	number(c, "id", &f.ID)
	number(c, "message_id", &f.MessageID)
	flag(c, "duplicate", &f.Duplicate)
	number(c, "window", &f.Window)
	f.Refusal.fields(c)
	flag(c, "split", &f.Split)
	text(c, "key_header", &f.KeyHeader)
	number(c, "prefetch", &f.Prefetch)
	f.Grant.fields(c)
	number(c, "status", &f.Status)
	blob(c, "body", &f.Body)
}

// Blocked says what the frame that had this ID waits for. Its Reply is still to come.
type Blocked struct {
	ID uint64
	Refusal
}

// Op implements Frame.
func (*Blocked) Op() Op { return OpBlocked }

func (f *Blocked) fields(c *coder) {
	number(c, "id", &f.ID)
	f.Refusal.fields(c)
}

// Deliver is a message leased to a consumer.
type Deliver struct {
	Consumer uint64
	Tag      uint64
	message.Delivery
}

// Op implements Frame.
func (*Deliver) Op() Op { return OpDeliver }

func (f *Deliver) fields(c *coder) {
	number(c, "consumer", &f.Consumer)
	number(c, "tag", &f.Tag)
	number(c, "message_id", &f.ID)
	carriedFields(c, &f.Message)
	instant(c, "published_ms", &f.Published)
	instant(c, "expires_ms", &f.Expires)
	numberOr(c, "attempt", &f.Attempt, 1)
	flag(c, "redelivered", &f.Redelivered)
	text(c, "origin", &f.Origin)
	text(c, "reason", &f.Reason)
	number(c, "failures", &f.Failures)
}

// Recall asks a paced consumer to release its unstarted deliveries.
type Recall struct{ Consumer uint64 }

// Op implements Frame.
func (*Recall) Op() Op { return OpRecall }

func (f *Recall) fields(c *coder) { number(c, "consumer", &f.Consumer) }

// Stopped says that the node ended a consumer, and why.
type Stopped struct {
	Consumer uint64
	Refusal
}

// Op implements Frame.
func (*Stopped) Op() Op { return OpStopped }

func (f *Stopped) fields(c *coder) {
	number(c, "consumer", &f.Consumer)
	f.Refusal.fields(c)
}

// Draining says that the node is about to stop.
type Draining struct{}

// Op implements Frame.
func (*Draining) Op() Op { return OpDraining }

func (*Draining) fields(*coder) {}

// Close is a node's last frame, and says why it ends the connection.
type Close struct{ Refusal }

// Op implements Frame.
func (*Close) Op() Op { return OpClose }
