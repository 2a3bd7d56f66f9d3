package client

import (
	"cmp"
	"context"
	"iter"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// PeekedMessage is a message seen without taking it.
type PeekedMessage struct {
	ID      uint64            `json:"id"`
	State   string            `json:"state"`
	Key     string            `json:"key,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is set if it is text, and else Binary. Either is cut at 64 KiB, and Size is that of the whole.
	Body   string `json:"body"`
	Binary []byte `json:"body_base64,omitempty"`
	Size   int    `json:"size"`

	Priority      int       `json:"priority"`
	NonPersistent bool      `json:"non_persistent,omitempty"`
	Published     time.Time `json:"published"`
	Due           time.Time `json:"due,omitzero"`
	Expires       time.Time `json:"expires,omitzero"`
	// Attempts counts those that failed, here or, for a dead letter, in its Origin. Reason is why the last did.
	Attempts int    `json:"attempts"`
	Origin   string `json:"origin,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Dead     bool   `json:"dead,omitempty"`

	// Holder has had it since Leased, or AckedBy has finished it at Acked.
	Holder  string    `json:"holder,omitempty"`
	Leased  time.Time `json:"leased,omitzero"`
	AckedBy string    `json:"acked_by,omitempty"`
	Acked   time.Time `json:"acked,omitzero"`

	// JMS is set for a message that was sent over OpenWire or STOMP.
	JMS *JMSMessage `json:"jms,omitempty"`
}

// JMSMessage is what only JMS knows of a message.
type JMSMessage struct {
	ID string `json:"id"`
	// Form is text, bytes, map, object, stream or empty.
	Form string `json:"form"`
	// The values of Properties and Map are nil, bool, string or json.Number.
	Properties map[string]any `json:"properties,omitempty"`
	Map        map[string]any `json:"map,omitempty"`
}

// Peek yields the messages that the filter chooses, without taking them: the ready ones key by key, then the
// delayed, the unacked and, by ID or by State, the acked. It holds one page at a time, and ends after an error.
// It is no snapshot: a message that changes its state between pages may be missed, or met twice.
func (c *Client) Peek(ctx context.Context, queue string, f Filter) iter.Seq2[PeekedMessage, error] {
	return func(yield func(PeekedMessage, error) bool) {
		query := f.query()
		for left := cmp.Or(f.Count, math.MaxInt64); left != 0; {
			query.Set("limit", strconv.FormatInt(min(left, maxPage), 10))
			page, err := ask[[]struct {
				PeekedMessage
				Next string
			}](ctx, c, http.MethodGet, queuePath(queue)+"/messages", query)
			if err != nil {
				yield(PeekedMessage{}, err)
				return
			}
			next := ""
			for _, m := range page {
				if next = m.Next; !yield(m.PeekedMessage, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			query.Set("after", next)
			left -= int64(len(page))
		}
	}
}

// FoundMessage is a message with where it is, and why.
type FoundMessage struct {
	Queue string `json:"queue"`
	PeekedMessage
	// HeldBack is empty only for an acked message.
	HeldBack []Barrier `json:"held_back"`
}

// Barrier is one thing that keeps a message from being finished.
type Barrier struct {
	// Cause is a stable word for programs, such as "key_paused".
	Cause   string `json:"cause"`
	Message string `json:"message"`
	// Until is when it ends by itself, if that is known.
	Until time.Time `json:"until,omitzero"`
	// Command is a remedy, quoted for a shell.
	Command string `json:"command,omitempty"`
}

// Message finds a message by its number or its JMSMessageID, or returns [ErrNotFound].
// A topic's message has a copy in each subscription.
func (c *Client) Message(ctx context.Context, id string) ([]FoundMessage, error) {
	return ask[[]FoundMessage](ctx, c, http.MethodGet, "/v1/messages/"+url.PathEscape(id), nil)
}
