// Package statistics answers as ActiveMQ's statistics plugin does, with a map for each destination or consumer, or one
// for the cluster. A figure that Sluice does not keep is left out of the map, and never made up.
package statistics

import (
	"context"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/presence"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/limits"
)

// Prefix starts the name of every destination that takes requests for statistics.
const Prefix = "ActiveMQ.Statistics"

const (
	destinationPrefix  = Prefix + ".Destination"
	brokerPrefix       = Prefix + ".Broker"
	subscriptionPrefix = Prefix + ".Subscription"

	// These are properties of a request. The first may also be part of its destination's name.
	endWithNull  = destinationPrefix + ".List.End.With.Null"
	includeFirst = destinationPrefix + ".Include.First.Message.Timestamp"
	reset        = brokerPrefix + ".Reset"
)

// Reporter is one node's.
type Reporter struct {
	replica   *replica.Replica
	broker    *broker.Broker
	directory *presence.Directory
}

// New returns it.
func New(r *replica.Replica, b *broker.Broker, d *presence.Directory) *Reporter {
	return &Reporter{r, b, d}
}

// report is one request at work.
type report struct {
	*Reporter
	may     *auth.Permissions
	request *jmsmodel.Message
	reply   func(*jmsmodel.Message) error
}

// Report answers a request with the figures that the user may view. Reply sends a message to its JMSReplyTo.
func (r *Reporter) Report(ctx context.Context, may *auth.Permissions, request *jmsmodel.Message, reply func(*jmsmodel.Message) error) error {
	if refused := may.NeedAny(access.View); refused != nil {
		return refused
	}
	answer := &report{r, may, request, reply}
	switch name := request.Destination.Name; {
	case strings.HasPrefix(name, destinationPrefix):
		return answer.destinations(ctx)
	case strings.HasPrefix(name, subscriptionPrefix):
		return answer.subscriptions(ctx)
	case strings.HasPrefix(name, brokerPrefix) && answer.asks(reset):
		return refusal.New(refusal.BadRequest, "%s is not supported, as /metrics has the same counts; subtract those of an earlier reply", reset)
	case strings.HasPrefix(name, brokerPrefix):
		return answer.cluster(ctx)
	default:
		return refusal.New(jmsmodel.BadDestination, "%.120q has no statistics; ask %s.NAME, %s or %s", name, destinationPrefix, brokerPrefix, subscriptionPrefix)
	}
}

func (r *report) asks(property string) bool {
	_, given := r.request.Lookup(property)
	return given
}

func (r *report) mayView(targets ...destination.Destination) bool {
	for _, target := range targets {
		if !r.may.Allows(access.View, target.Name) {
			return false
		}
	}
	return len(targets) > 0
}

func (r *report) send(f figures) error {
	body := javaio.NewWriter(nil)
	if body.Entries((*[]javaio.Entry)(&f)); body.Err() != nil {
		return refusal.New(refusal.TooLarge, "the figures cannot be put in a map: %v", body.Err())
	}
	return r.reply(&jmsmodel.Message{
		Form: jmsmodel.Map, Body: body.Buffer(), CorrelationID: r.request.CorrelationID,
		Timestamp: time.Now().UnixMilli(), Priority: message.DefaultPriority,
	})
}

func (r *report) subscriptions(ctx context.Context) error {
	for _, party := range r.directory.Census(ctx, true) {
		c := party.Consumer
		if c == nil || !r.mayView(c.From.Targets()...) {
			continue
		}
		f := newFigures()
		f.text("destinationName", c.From.Name)
		f.text("clientId", c.ClientID)
		f.text("connectionId", c.ID.Connection)
		f.long("sessionId", c.ID.Session)
		f.text("selector", c.Selector)
		if !c.From.IsTopic() { // a queue gives a consumer only what it then sends
			f.long("enqueueCounter", party.Figures.Sent)
		}
		f.long("dequeueCounter", party.Figures.Settled)
		f.long("dispatchedCounter", party.Figures.Sent)
		f.long("dispatchedQueueSize", party.Figures.Held)
		f.add("prefetchSize", javaio.Integer, int64(c.Prefetch))
		f.flag("exclusive", c.Exclusive)
		f.flag("retroactive", c.Retroactive)
		if err := r.send(f); err != nil {
			return err
		}
	}
	return nil
}

// figures is the map of one reply.
type figures []javaio.Entry

func newFigures() (f figures) {
	f.text("brokerName", jmsmodel.BrokerName)
	f.text("brokerId", jmsmodel.BrokerName)
	return f
}

func (f *figures) add(name string, of javaio.Type, bits int64) {
	*f = append(*f, javaio.Entry{Name: name, Value: javaio.Value{Type: of, Bits: bits}})
}

func (f *figures) long(name string, n int64) { f.add(name, javaio.Long, n) }

func (f *figures) flag(name string, set bool) {
	if set {
		f.add(name, javaio.Boolean, 1)
	} else {
		f.add(name, javaio.Boolean, 0)
	}
}

// text leaves out an empty one, which is then read as null.
func (f *figures) text(name, text string) {
	if text != "" {
		*f = append(*f, javaio.Entry{Name: name, Value: javaio.Text(text)})
	}
}

// meter adds the three figures of memory, store or temp. A limit of 0 is none.
func (f *figures) meter(name string, m limits.Meter) {
	var percent int64
	if m.Limit > 0 {
		percent = int64(100 * float64(m.Used) / float64(m.Limit))
	}
	f.long(name+"Usage", m.Used)
	f.long(name+"Limit", m.Limit)
	f.add(name+"PercentUsage", javaio.Integer, percent)
}
