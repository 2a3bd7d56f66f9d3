package wire

import "time"

// Version is the protocol's version. Adding a field or a frame does not change it.
const Version = 1

// OldestVersion is the earliest that a node serves. It stays when Version rises.
const OldestVersion = 1

// Frame is one unit of the protocol.
type Frame interface {
	Op() Op
	fields(*coder)
}

// Op names a kind of frame.
type Op string

// The frames that a client sends.
const (
	OpIdentify    Op = "identify"
	OpHello       Op = "hello"
	OpPing        Op = "ping"
	OpPublish     Op = "publish"
	OpCommit      Op = "commit"
	OpCancel      Op = "cancel"
	OpConsume     Op = "consume"
	OpSettle      Op = "settle"
	OpRenew       Op = "renew"
	OpStop        Op = "stop"
	OpUnsubscribe Op = "unsubscribe"
	OpAcquire     Op = "acquire"
	OpRelease     Op = "release"
	OpRequest     Op = "request"
)

// Unset stands for an absent number where 0 has a meaning.
const Unset = -1

// Hello is a client's first frame.
type Hello struct {
	Version  int
	User     string
	Password string
	Name     string
	// Heartbeat is the period that the client would like; 0 leaves it to the node.
	Heartbeat time.Duration
	// Inspect asks for a connection even if the node has no leader.
	Inspect bool
	// Discover asks for Nodes, after the Welcome and after each change.
	Discover bool
}

// Op implements Frame.
func (*Hello) Op() Op { return OpHello }

func (f *Hello) fields(c *coder) {
	number(c, "version", &f.Version)
	text(c, "user", &f.User)
	text(c, "password", &f.Password)
	text(c, "name", &f.Name)
	duration(c, "heartbeat_ms", &f.Heartbeat)
	flag(c, "inspect", &f.Inspect)
	flag(c, "discover", &f.Discover)
}

// Ping asks for a sign of life, and is one.
type Ping struct{}

// Op implements Frame.
func (*Ping) Op() Op { return OpPing }

func (*Ping) fields(*coder) {}

// Cancel withdraws the blocked publish or commit, or the waiting acquire, that has this ID.
type Cancel struct{ ID uint64 }

// Op implements Frame.
func (*Cancel) Op() Op { return OpCancel }

func (f *Cancel) fields(c *coder) { number(c, "id", &f.ID) }

// Acquire asks for room in quotas, all charged or none. It has either Quotas, Key and N, or Charges.
type Acquire struct {
	ID      uint64
	Quotas  []string
	Key     string
	N       int64
	Charges []Charge
	Wait    time.Duration
	// Reserve makes the costs estimates, which a Release can correct.
	Reserve bool
	// Caller names the client and Seq the request, so that one which is Resent is charged once.
	Caller string
	Seq    uint64
	Resent bool
}

// Charge is what an Acquire asks of one quota.
type Charge struct {
	Quota, Key string
	N          int64
}

func (ch *Charge) fields(c *coder) {
	text(c, "quota", &ch.Quota)
	text(c, "key", &ch.Key)
	numberOr(c, "n", &ch.N, 1)
}

// Op implements Frame.
func (*Acquire) Op() Op { return OpAcquire }

func (f *Acquire) fields(c *coder) {
	number(c, "id", &f.ID)
	list(c, "quotas", &f.Quotas, textItem)
	text(c, "key", &f.Key)
	numberOr(c, "n", &f.N, 1)
	list(c, "charges", &f.Charges, recordItem)
	duration(c, "wait_ms", &f.Wait)
	flag(c, "reserve", &f.Reserve)
	text(c, "caller", &f.Caller)
	number(c, "seq", &f.Seq)
	flag(c, "resent", &f.Resent)
}

// Release gives back a permit.
type Release struct {
	ID        uint64
	Permit    uint64
	Failed    bool
	Abandoned bool
	Costs     []Cost
}

// Cost is what a reservation really used of a quota. With no Quota it is for those that have no Cost of their own.
type Cost struct {
	Quota string
	Used  int64
}

func (u *Cost) fields(c *coder) {
	text(c, "quota", &u.Quota)
	numberOr(c, "used", &u.Used, Unset)
}

// Op implements Frame.
func (*Release) Op() Op { return OpRelease }

func (f *Release) fields(c *coder) {
	number(c, "id", &f.ID)
	number(c, "permit", &f.Permit)
	flag(c, "failed", &f.Failed)
	flag(c, "abandoned", &f.Abandoned)
	list(c, "costs", &f.Costs, recordItem)
}

// Request calls a route of the HTTP API.
type Request struct {
	ID     uint64
	Method string
	Path   string
	Body   []byte
}

// Op implements Frame.
func (*Request) Op() Op { return OpRequest }

func (f *Request) fields(c *coder) {
	number(c, "id", &f.ID)
	text(c, "method", &f.Method)
	text(c, "path", &f.Path)
	blob(c, "body", &f.Body)
}
