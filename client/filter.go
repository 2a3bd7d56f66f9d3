package client

import (
	"net/url"
	"strconv"
	"time"
)

// The states of a message in a queue.
const (
	StateReady   = "ready"
	StateDelayed = "delayed"
	StateUnacked = "unacked"
	// StateAcked is that of a finished message, in a queue with keep_acked.
	StateAcked = "acked"
)

// Filter chooses messages of a queue. A message must pass every field that is set.
// An empty field chooses nothing out, so check a key that comes from elsewhere.
type Filter struct {
	// ID is a message's number, or its JMSMessageID.
	ID  string
	Key string
	// Where is a JMS selector over headers and properties, such as "region = 'eu'".
	Where string
	State string
	// Origin is the queue in which the message failed.
	Origin string
	// Since leaves out what was acked longer ago. It is for a replay, or for StateAcked.
	Since time.Duration
	// Count is the most that are chosen.
	Count int64

	// Expired lets a redrive, a move or a replay bring back messages whose time to live has ended.
	Expired bool
	// All lets a change go ahead when none of the fields from ID to Count is set. Peek does not need it.
	All bool
}

func (f Filter) choosesAll() bool { return f == Filter{Expired: f.Expired, All: f.All} }

func (f Filter) query() url.Values {
	q := queryOf(map[string]string{"id": f.ID, "key": f.Key, "where": f.Where, "state": f.State, "origin": f.Origin})
	if f.Since != 0 {
		q.Set("since", f.Since.String())
	}
	if f.Count != 0 {
		q.Set("limit", strconv.FormatInt(f.Count, 10))
	}
	if f.Expired {
		q.Set("expired", "true")
	}
	return q
}
