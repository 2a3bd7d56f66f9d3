package explain

import (
	"fmt"

	"github.com/sluicemq/sluice/limits"
)

// Evidence is what the cluster knows about one queue at one moment.
type Evidence struct {
	Queue   string
	Paused  bool
	Ordered bool
	// Exclusive says that only one of its consumers is served.
	Exclusive bool
	// DeadLetters says that its first message was dead-lettered from another queue.
	DeadLetters bool

	Ready, Delayed, Unacked, Bytes int64
	// KeyLimit is the most bytes that one key may hold, or 0.
	KeyLimit int64
	// Oldest is the time since the oldest ready or unacked message was published, and
	// OldestReady the same among the ready ones.
	Oldest, OldestReady Seconds
	// These are the ids of the oldest ready and the oldest unacked message, or 0.
	OldestReadyID, OldestUnackedID uint64
	// PausedKeys' messages count towards Ready, but not towards the ages, nor towards Keys and Failures.
	PausedKeys PausedKeys
	Doubt      Doubt
	// Arriving counts those of the ready that a topic has yet to put into it, for up to OldestArriving.
	Arriving       int64
	OldestArriving Seconds
	Recent         Flow
	// Limits are the meters that its bytes count against.
	Limits []Limit
	// Metadata is the cluster's.
	Metadata Meter

	// ConsumerCount includes those that Consumers lacks because their node did not answer.
	ConsumerCount int
	Consumers     []Consumer
	Blocked       []Blocked
	Failures      []Failure
	// Keys has the longest lanes, the longest first.
	Keys []Key

	// These are nil unless they hold up deliveries now.
	Outage    *Outage
	Quota     *Quota
	Breaker   *Breaker
	Uncounted *Uncounted
}

// Flow is what happened to a queue within Period.
type Flow struct {
	Period                   Seconds
	Published, Acked, Failed int64
	// PutBack counts the deliveries that were postponed or released.
	PutBack int64
	// Growth and ByteGrowth are the change in all that it holds, and DelayedGrowth the part of Growth that is delayed.
	Growth, ByteGrowth, DelayedGrowth int64
}

// PerSecond turns one of the flow's counts into a rate.
func (f Flow) PerSecond(count int64) float64 { return ratio(float64(count), float64(f.Period)) }

// Limit is a meter of bytes, under the name of the setting that bounds it.
type Limit struct {
	Setting     string
	Used, Limit int64
}

// Meter is bytes in use against a limit, where 0 means none.
type Meter struct {
	Used  int64 `json:"used"`
	Limit int64 `json:"limit"`
}

func (m Meter) String() string {
	if m.Limit == 0 {
		return fmt.Sprintf("%s, with no limit", limits.Size(m.Used).Approx())
	}
	return fmt.Sprintf("%s of %s", limits.Size(m.Used).Approx(), limits.Size(m.Limit).Approx())
}

// Uncounted is a key whose deliveries wait because there is no room for its counter, of a delivery
// quota or a breaker. Message is that of the refusal.
type Uncounted struct{ Key, Message string }

// Client says who is at the other end of a connection.
type Client struct {
	Node     string `json:"node"`
	Name     string `json:"client,omitempty"`
	User     string `json:"user,omitempty"`
	Protocol string `json:"protocol"`
	Remote   string `json:"remote"`
}

// Consumer is one consumer as its node sees it.
type Consumer struct {
	Client
	// Connection is the id of its connection. A node of an earlier release gives none.
	Connection string `json:"connection,omitempty"`
	// Oldest is the id of the first message that it holds, which it has had for HeldFor.
	Oldest  uint64  `json:"oldest_id,omitempty"`
	HeldFor Seconds `json:"held_seconds"`
	// Paced says that it reports when it starts a message. Otherwise Workers and Running are
	// inferred from its acks, and times include the wait in its buffer.
	Paced     bool `json:"paced"`
	Selective bool `json:"selective"`
	Prefetch  int  `json:"prefetch"`
	Workers   int  `json:"workers"`
	Running   int  `json:"running"`
	Buffered  int  `json:"buffered"`
	// MaxUnacked is its node's limit on what one consumer holds, if it is at that.
	MaxUnacked int `json:"max_unacked,omitempty"`
	// RunningFor and BufferedFor are the longest that a message has now been in that state.
	RunningFor  Seconds `json:"running_seconds"`
	BufferedFor Seconds `json:"buffered_seconds"`

	// Finished counts the attempts that ended within Period. They took Work on average, with a
	// standard deviation of Spread.
	Period   Seconds `json:"window_seconds"`
	Finished int64   `json:"finished"`
	Work     Seconds `json:"work_seconds"`
	Spread   Seconds `json:"spread_seconds"`
	// Usual is the average of Work since it subscribed, if it has EverFinished.
	Usual        Seconds `json:"usual_seconds"`
	EverFinished bool    `json:"ever_finished"`
	// Serial is what an attempt took while few were running, divided by its place among them.
	// If they take turns, that is the length of one.
	Serial Seconds `json:"turn_seconds"`

	// Failures counts the attempts that have failed since its last ack.
	Failures    int64  `json:"failures"`
	LastFailure string `json:"last_failure,omitempty"`
	// HeldBack says that it waits for a quota or a breaker to admit another run of a message that has failed.
	HeldBack bool `json:"held_back,omitempty"`

	Crowd *Crowd `json:"crowd,omitempty"`
}

// Crowd is the consumers that one process of a JMS or STOMP client has on the queue, through one node.
type Crowd struct {
	Process string `json:"process"`
	// Busy counts those that hold a message.
	Busy int `json:"busy"`
	// Their latest Finishes took Work and came Gap apart on average, and the last was Silence ago. Bunched counts
	// those that came within a third of Gap.
	Finishes int     `json:"finishes"`
	Bunched  int     `json:"bunched"`
	Work     Seconds `json:"work_seconds"`
	Gap      Seconds `json:"gap_seconds"`
	Silence  Seconds `json:"silence_seconds"`
	// Early counts the times that one of them ever got through a message well before a round of all would be over.
	Early int64 `json:"early"`
}

// PerSecond is how many attempts it has lately finished in a second.
func (c Consumer) PerSecond() float64 { return ratio(float64(c.Finished), float64(c.Period)) }

func (c Consumer) idle() int { return max(c.Workers-c.Running, 0) }

// Blocked is a producer that waits for room, or the latest of those that were refused it.
type Blocked struct {
	Client
	// Code, Limit, Key and Message are those of the refusal.
	Code    string `json:"code"`
	Limit   string `json:"limit"`
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	// Waiting publishes have done so For this long. Refused ones came in a run that long.
	Waiting int     `json:"waiting"`
	Refused int64   `json:"refused"`
	For     Seconds `json:"seconds"`
	// Setting bounds the meter, at Bytes; for a quota, Quota does.
	Setting string `json:"-"`
	Bytes   int64  `json:"-"`
	Quota   Quota  `json:"-"`
}

// Key is one lane.
type Key struct {
	Key    string  `json:"key"`
	Ready  int64   `json:"ready"`
	Oldest Seconds `json:"oldest_seconds"`
	// Breaker is the state of its own breaker, if the queue has one for each key.
	Breaker string `json:"breaker,omitempty"`
	Paused  bool   `json:"paused,omitempty"`
	// PutOff is how much longer it waits: for the next attempt of the message PutOffFor or, if that is 0, as a handler asked.
	PutOff    Seconds `json:"-"`
	PutOffFor uint64  `json:"-"`
}

// PausedKeys is the paused keys that have messages ready.
type PausedKeys struct {
	Count   int
	Ready   int64
	Oldest  Seconds
	Longest []Key
}

// Failure is a message that has lately failed on one node, and has not been acked there since.
type Failure struct {
	ID uint64 `json:"id"`
	// Key is in bytes because JSON would mend a string that is not UTF-8.
	Key []byte `json:"key"`
	// Failures counts its failed attempts, and Last says that it gets no more.
	Failures int  `json:"failures"`
	Last     bool `json:"last"`
	// KeyFailures counts the attempts of its key that have failed on that node since one was acked.
	KeyFailures int `json:"key_failures"`
}

// Outage is a cluster without a leader.
type Outage struct {
	For Seconds
	// Voters is how many there are, and Silent names those that do not answer.
	Voters int
	Silent []string
}

// Quota is a quota with no room: for Key, if it counts per key and that is known.
type Quota struct {
	Name   string
	Rule   limits.Rule
	PerKey bool
	Key    string
	// Plan is Key's, if the quota has it. Overridden says that Key has an allowance of its own. Rule is what they come to.
	Plan       string
	Overridden bool
	// Alone says that no other of the longest lanes has used up its allowance.
	Alone bool
	// Limit is the most that is left at any time, which changes if Rule is adaptive. All of it is left after Reset.
	Limit  int64
	Reset  Seconds
	Origin Origin
}

// Origin is the queue that some retries came from, if a quota or a breaker is that queue's.
type Origin struct {
	Queue string
	// Aside counts those that wait for it among the delayed messages.
	Aside int64
}

// Breaker is a delivery breaker that is not closed.
type Breaker struct {
	State   string
	OpenFor Seconds
	PerKey  bool
	// Open counts the keys whose breakers are not closed. There may be more if OrMore is set.
	Open   int
	OrMore bool
	// Keys are some of those, the one with the most messages first. State is that one's.
	Keys   []string
	Origin Origin
}

func (e *Evidence) held() int64 { return e.Ready + e.Delayed + e.Unacked }

// noticeable is how long a message must have waited for that to need explaining.
const noticeable Seconds = 1

// backedUp reports whether messages wait, and would for a while even if no more came.
func (e *Evidence) backedUp() bool {
	return e.Ready > 0 && e.OldestReady >= noticeable && float64(e.Ready) > float64(noticeable)*e.Recent.PerSecond(e.Recent.Acked)
}

// halted reports whether deliveries would stand still however good the consumers were.
func (e *Evidence) halted() bool {
	return e.Outage != nil || e.Paused || e.ConsumerCount == 0 || e.Breaker != nil && !e.Breaker.PerKey && e.Breaker.Origin.Aside == 0 || e.Uncounted != nil
}

func (e *Evidence) workers() (all, idle int) {
	for _, c := range e.Consumers {
		all, idle = all+c.Workers, idle+c.idle()
	}
	return all, idle
}

func ratio(a, b float64) float64 {
	if b <= 0 {
		return 0
	}
	return a / b
}
