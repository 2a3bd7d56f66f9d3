package client

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/sluicemq/sluice/transport/wire"
)

// settings is what Dial was told. It does not change afterwards.
type settings struct {
	addresses     []string
	hello         wire.Hello
	tls           *tls.Config
	dial          func(ctx context.Context, network, address string) (net.Conn, error)
	queuePrefetch int
	topicPrefetch int
	giveUpAfter   time.Duration
	onBlocked     func(string, *Error)
	onError       func(error)
	tracer        Tracer
}

// DialOption changes how a client connects. It overrides the URL.
type DialOption func(*settings)

// Credentials logs in as a user.
func Credentials(user, password string) DialOption {
	return func(s *settings) { s.hello.User, s.hello.Password = user, password }
}

// Name tells operators which program this connection belongs to.
func Name(name string) DialOption { return func(s *settings) { s.hello.Name = name } }

// Inspect connects to a node even if it has no leader, so that [Client.Do] can ask it what
// is wrong. Such a client does not move on to a healthier node, so use it for nothing else.
func Inspect() DialOption {
	return func(s *settings) { s.hello.Inspect, s.hello.Discover = true, false }
}

// NoDiscovery keeps the client to the servers that it is given, as ?discover=false in the URL does.
func NoDiscovery() DialOption { return func(s *settings) { s.hello.Discover = false } }

// Tracing has a tracer record publishes and handlers as spans. Package otelsluice has one for OpenTelemetry.
func Tracing(tracer Tracer) DialOption { return func(s *settings) { s.tracer = tracer } }

// TLS encrypts the connection. A sluices:// URL does so with the system's roots.
func TLS(config *tls.Config) DialOption { return func(s *settings) { s.tls = config } }

// Dialer opens every connection with dial in place of a net.Dialer's DialContext, as for a proxy
// or a network in memory. dial is given "tcp" and a server's host:port, and must return when its
// context ends. With [TLS] or a sluices:// URL, the client encrypts the connection that it returns.
func Dialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) DialOption {
	return func(s *settings) { s.dial = dial }
}

// GiveUpAfter is how long calls wait while no node can be reached; 30 s by default.
// After that they fail until a node is back. The client and its consumers keep trying.
func GiveUpAfter(d time.Duration) DialOption { return func(s *settings) { s.giveUpAfter = d } }

// OnBlocked is called when publishes to a queue or topic start to wait for room, and when
// the cause changes. For a transaction, queue is that of its first message.
func OnBlocked(f func(queue string, cause *Error)) DialOption {
	return func(s *settings) { s.onBlocked = f }
}

// OnError is called with failures that no call returns at the time: a refused
// non-persistent publish, an unconfirmed ack, a handler's panic, an unreachable cluster.
func OnError(f func(error)) DialOption { return func(s *settings) { s.onError = f } }

// PublishOption changes a message, or how it waits for room.
type PublishOption interface{ applyPublish(*draft) }

type publishOption func(*draft)

func (o publishOption) applyPublish(p *draft) { o(p) }

// Key puts the message in a lane. Lanes take turns, and quotas and breakers can be per key.
func Key(key string) PublishOption { return publishOption(func(p *draft) { p.Key = key }) }

// Header adds a named value.
func Header(name, value string) PublishOption {
	return publishOption(func(p *draft) { p.Headers = append(p.Headers, wire.Header{Name: name, Value: value}) })
}

// Priority is from 0 to 9, highest first; 4 by default.
func Priority(n int) PublishOption { return publishOption(func(p *draft) { p.Priority = n }) }

// Delay holds the message back for d.
func Delay(d time.Duration) PublishOption {
	return publishOption(func(p *draft) { p.Delay = d })
}

// At holds the message back until t. The zero time, like any that has passed, holds nothing back.
// The publish is refused if it also has a [Delay], or a [TTL] that would end before t.
func At(t time.Time) PublishOption { return publishOption(func(p *draft) { p.due = t }) }

// TTL expires the message if it has not been delivered within d.
func TTL(d time.Duration) PublishOption { return publishOption(func(p *draft) { p.TTL = d }) }

// DedupID stores the message only if the queue has not seen id within its dedup window.
func DedupID(id string) PublishOption { return publishOption(func(p *draft) { p.DedupID = id }) }

// NonPersistent charges the message to the temp limit, drops it where another would be
// dead-lettered, and lets [Client.Publish] return without waiting for the confirm.
func NonPersistent() PublishOption {
	return publishOption(func(p *draft) { p.NonPersistent = true })
}

// BlockWhenFull waits for room in a limit or a quota, whatever the queue's policy.
func BlockWhenFull() PublishOption {
	return publishOption(func(p *draft) { p.WhenFull = wire.Block })
}

// FailWhenFull refuses at once when a limit or a quota has no room, whatever the queue's policy.
func FailWhenFull() PublishOption {
	return publishOption(func(p *draft) { p.WhenFull = wire.Fail })
}

// FullTimeout ends a wait for room with a refusal after d.
func FullTimeout(d time.Duration) PublishOption {
	return publishOption(func(p *draft) { p.FullTimeout = d })
}

// TopicOption is both a PublishOption and a ConsumeOption.
type TopicOption struct{}

// Topic makes the name a topic, or for Consume a pattern of topics, instead of a queue.
func Topic() TopicOption { return TopicOption{} }

func (TopicOption) applyPublish(p *draft)    { p.Topic = true }
func (TopicOption) applyConsume(k *consumer) { k.source.Topic = true }

// ConsumeOption changes what a consumer reads, or how.
type ConsumeOption interface{ applyConsume(*consumer) }

type consumeOption func(*consumer)

func (o consumeOption) applyConsume(k *consumer) { o(k) }

// Durable reads a topic through a named subscription, which keeps messages while it has
// no consumer and shares them when it has several. It implies [Topic].
func Durable(name string) ConsumeOption {
	return consumeOption(func(k *consumer) { k.source.Topic, k.source.Durable = true, name })
}

// Concurrency runs up to n handlers at once; 1 by default.
func Concurrency(n int) ConsumeOption { return ConcurrencyRange(n, n) }

// ConcurrencyRange starts with room for lo handlers, doubles that up to hi whenever all
// are busy, and halves it again when most stand idle.
func ConcurrencyRange(lo, hi int) ConsumeOption {
	return consumeOption(func(k *consumer) { k.pool = pool{least: lo, most: hi, size: lo} })
}

// Prefetch is the most messages to hold unstarted. With 0, a message is sent only for an
// idle handler. It overrides the URL and the queue's policy, and is seldom needed.
func Prefetch(n int) ConsumeOption { return consumeOption(func(k *consumer) { k.prefetch = &n }) }

// ManualAck leaves a message held when its handler returns nil, until [Message.Ack],
// [Message.Nack], a transaction or the queue's ack timeout settles it.
func ManualAck() ConsumeOption { return consumeOption(func(k *consumer) { k.manual = true }) }

// MaxMessages ends Consume once n messages are acked, and never starts more than could be
// needed for that. 0 means no end.
func MaxMessages(n int) ConsumeOption { return consumeOption(func(k *consumer) { k.wanted = n }) }

// OnReady is called once, when the cluster first accepts the consumer. A topic's
// subscriber gets what is published from then on.
func OnReady(f func()) ConsumeOption { return consumeOption(func(k *consumer) { k.onReady = f }) }

// ShutdownGrace is how long running handlers may go on after Consume's context ends,
// before their own context ends too; 30 s by default.
func ShutdownGrace(d time.Duration) ConsumeOption {
	return consumeOption(func(k *consumer) { k.grace = d })
}

// AcquireOption changes what is asked of a quota.
type AcquireOption func(*acquireSettings)

type acquireSettings struct {
	key  string
	wait time.Duration
	// each is nil unless an option needs a charge for each quota.
	each *chargeSettings
}

type chargeSettings struct {
	// keys and costs are by the name of a quota.
	keys    map[string]string
	costs   map[string]int64
	reserve bool
}

func (s *acquireSettings) charges() *chargeSettings {
	if s.each == nil {
		s.each = &chargeSettings{keys: map[string]string{}, costs: map[string]int64{}}
	}
	return s.each
}

// QuotaKey picks the counter of a quota that is per key.
func QuotaKey(key string) AcquireOption { return func(s *acquireSettings) { s.key = key } }

// KeyFor gives one of several quotas a key of its own, in place of [QuotaKey].
func KeyFor(quota, key string) AcquireOption {
	return func(s *acquireSettings) { s.charges().keys[quota] = key }
}

// CostFor asks one of several quotas for n units, in place of the call's own n. With 0 the quota is charged
// nothing, and refuses only if it has nothing left.
func CostFor(quota string, n int64) AcquireOption {
	return func(s *acquireSettings) { s.charges().costs[quota] = n }
}

// Reserve makes what [Client.Hold] asks for an estimate, which [Permit.Settle] corrects.
func Reserve() AcquireOption { return func(s *acquireSettings) { s.charges().reserve = true } }

// MaxWait bounds the wait for room, after which the quota's refusal is returned. With 0
// the call only tries.
func MaxWait(d time.Duration) AcquireOption { return func(s *acquireSettings) { s.wait = d } }
