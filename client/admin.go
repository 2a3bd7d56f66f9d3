package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// Pause stops a queue's deliveries. Publishing goes on.
func (c *Client) Pause(ctx context.Context, queue string) error {
	return c.manage(ctx, queue, "/pause")
}

// Resume undoes Pause. Keys that are paused stay so.
func (c *Client) Resume(ctx context.Context, queue string) error {
	return c.manage(ctx, queue, "/resume")
}

// PauseKey stops the deliveries of one key, which need have no messages. An empty key is refused.
func (c *Client) PauseKey(ctx context.Context, queue, key string) error {
	return c.manage(ctx, queue, "/pause?key="+url.QueryEscape(key))
}

// ResumeKey undoes PauseKey.
func (c *Client) ResumeKey(ctx context.Context, queue, key string) error {
	return c.manage(ctx, queue, "/resume?key="+url.QueryEscape(key))
}

func (c *Client) manage(ctx context.Context, queue, route string) error {
	_, err := c.Do(ctx, http.MethodPost, queuePath(queue)+route, nil)
	return err
}

// Connection is a client of the native protocol, OpenWire or STOMP, with what it holds.
type Connection struct {
	ID   string `json:"id"`
	Node string `json:"node"`
	// Name is what the client calls itself.
	Name     string    `json:"client,omitempty"`
	User     string    `json:"user,omitempty"`
	Protocol string    `json:"protocol"`
	Remote   string    `json:"remote"`
	Since    time.Time `json:"since"`
	// Consumers are those that hold the most, of ConsumerCount.
	ConsumerCount int                  `json:"consumer_count"`
	Consumers     []ConnectionConsumer `json:"consumers"`
	Unacked       int                  `json:"unacked"`
	UnackedBytes  int64                `json:"unacked_bytes"`
	Permits       int                  `json:"permits"`
	// BlockedPublishes wait for room.
	BlockedPublishes int   `json:"blocked_publishes"`
	BlockedBytes     int64 `json:"blocked_bytes"`
	// Temporaries are the first of TemporaryCount.
	TemporaryCount int         `json:"temporary_count"`
	Temporaries    []Temporary `json:"temporaries"`
}

// ConnectionConsumer is one of a connection's consumers.
type ConnectionConsumer struct {
	Queue        string `json:"queue"`
	Browser      bool   `json:"browser,omitempty"`
	Unacked      int    `json:"unacked"`
	UnackedBytes int64  `json:"unacked_bytes"`
}

// Temporary is a queue or a topic that ends with its connection.
type Temporary struct {
	Name  string `json:"name"`
	Topic bool   `json:"topic,omitempty"`
}

// ConnectionQuery chooses connections by their node, their user, or a queue that they consume. Its zero value chooses all.
type ConnectionQuery struct{ Node, User, Queue string }

// ConnectionList has connections by the name of their node, and then the oldest first.
type ConnectionList struct {
	Connections []Connection `json:"connections"`
	// Total counts the connections of all the nodes that answered, whatever was asked for.
	Total int `json:"total"`
	// Silent has the nodes whose connections may be missing.
	Silent []SilentNode `json:"silent"`
}

// SilentNode is a node that gave no answer. Why continues a sentence that begins with its name.
type SilentNode struct {
	Node string `json:"node"`
	Why  string `json:"why"`
}

// Connections lists the clients of all nodes.
func (c *Client) Connections(ctx context.Context, q ConnectionQuery) (ConnectionList, error) {
	query := queryOf(map[string]string{"node": q.Node, "user": q.User, "queue": q.Queue})
	all := ConnectionList{Connections: []Connection{}, Silent: []SilentNode{}}
	for {
		page, err := ask[struct {
			ConnectionList
			Next string
		}](ctx, c, http.MethodGet, "/v1/connections", query)
		if err != nil {
			return ConnectionList{}, err
		}
		all.Connections, all.Total = append(all.Connections, page.Connections...), page.Total
		for _, node := range page.Silent {
			if !slices.Contains(all.Silent, node) {
				all.Silent = append(all.Silent, node)
			}
		}
		if page.Next == "" {
			return all, nil
		}
		query.Set("after", page.Next)
	}
}

// CloseConnection ends a connection on any node, and returns what it held. Its messages go back with
// no attempt spent. Nothing keeps its client from connecting again.
func (c *Client) CloseConnection(ctx context.Context, id string) (Connection, error) {
	return ask[Connection](ctx, c, http.MethodDelete, "/v1/connections/"+url.PathEscape(id), nil)
}

// Schedule is one of the policy's schedules, and how far it has come.
type Schedule struct {
	Name string `json:"name"`
	// It has either Cron and TimeZone or Every, and either Queue or Topic.
	Cron     string `json:"cron,omitempty"`
	TimeZone string `json:"time_zone,omitempty"`
	Every    string `json:"every,omitempty"`
	Queue    string `json:"queue,omitempty"`
	Topic    string `json:"topic,omitempty"`

	// Next is the occurrence that is awaited. It is in the past while the schedule is behind.
	Next time.Time `json:"next,omitzero"`
	// Last is the latest occurrence that was published, and LastID its message.
	Last      time.Time `json:"last,omitzero"`
	LastID    uint64    `json:"last_id,omitempty"`
	Published int64     `json:"published"`
	Missed    int64     `json:"missed"`

	// Blocked says what keeps Next from being published, if anything does.
	Blocked string `json:"blocked,omitempty"`
	// LastRefusal stays when the schedule has recovered.
	LastRefusal *ScheduleRefusal `json:"last_refusal,omitempty"`
}

// ScheduleRefusal is why a schedule's message was not stored. Its fields are those of an [Error].
type ScheduleRefusal struct {
	At      time.Time `json:"at"`
	Code    string    `json:"code"`
	Limit   string    `json:"limit,omitempty"`
	Message string    `json:"message"`
}

// Schedules lists by name those that the user may view.
func (c *Client) Schedules(ctx context.Context) ([]Schedule, error) {
	return ask[[]Schedule](ctx, c, http.MethodGet, "/v1/schedules", nil)
}

// AuditRecord is one administrative or destructive act, or some failed logins.
type AuditRecord struct {
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// User is empty for one who gave no name, and for a failed login.
	User     string `json:"user"`
	Address  string `json:"address"`
	Protocol string `json:"protocol"`
	Node     string `json:"node"`

	Action string `json:"action"`
	// Subject is the kind of thing that Target names.
	Subject string `json:"subject"`
	Target  string `json:"target"`
	// Result is done, unfinished, failed, or the code of the error that stopped the act.
	Result  string            `json:"result"`
	Details map[string]string `json:"details,omitempty"`
	Counts  map[string]int64  `json:"counts,omitempty"`
	Changes []SettingChange   `json:"changes,omitempty"`
	// Omitted counts the details and changes for which the record had no room.
	Omitted int `json:"omitted,omitempty"`
}

// SettingChange is one setting of the policy that was changed.
type SettingChange struct {
	Section  string `json:"section"`
	Name     string `json:"name,omitempty"`
	Plan     string `json:"plan,omitempty"`
	Override string `json:"override,omitempty"`
	Key      string `json:"key,omitempty"`
	// Old is nil for a setting that was added, and New for one that was removed.
	Old *string `json:"old,omitempty"`
	New *string `json:"new,omitempty"`
}

// Audit yields the audit trail, the newest record first, as far back as since; 0 leaves out none.
// It ends after an error.
func (c *Client) Audit(ctx context.Context, since time.Duration) iter.Seq2[AuditRecord, error] {
	return func(yield func(AuditRecord, error) bool) {
		query := url.Values{"limit": {strconv.Itoa(maxPage)}}
		if since != 0 {
			query.Set("since", since.String())
		}
		for {
			page, err := ask[struct {
				Records []AuditRecord
				Next    uint64
			}](ctx, c, http.MethodGet, "/v1/audit", query)
			if err != nil {
				yield(AuditRecord{}, err)
				return
			}
			for _, record := range page.Records {
				if !yield(record, nil) {
					return
				}
			}
			if page.Next == 0 {
				return
			}
			query.Set("before", strconv.FormatUint(page.Next, 10))
		}
	}
}
