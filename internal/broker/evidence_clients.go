package broker

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/queue"
)

const (
	clientsTopic = "clients"
	// reportedClients bounds the consumers, and the producers, that a node reports for a queue.
	reportedClients = 1000
	// refusalMemory is how long a refused publish counts as evidence, and rememberedRefusals
	// for how many destinations at once.
	refusalMemory      = 5 * time.Second
	rememberedRefusals = 256
)

// clients is what only a queue's clients' own node knows of them.
type clients struct {
	Consumers []explain.Consumer `json:"consumers"`
	Blocked   []explain.Blocked  `json:"blocked"`
}

func (b *Broker) clientsOf(name string) (found clients) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.now = b.node.Now()
	for _, c := range b.consumers {
		if c.reads(name) && len(found.Consumers) < reportedClients {
			found.Consumers = append(found.Consumers, c.describe())
		}
	}
	b.eachBlocked(func(to destination, blocked explain.Blocked) {
		if to.feeds(name) && len(found.Blocked) < reportedClients {
			found.Blocked = append(found.Blocked, blocked)
		}
	})
	return found
}

func (b *Broker) describeClient(login *auth.Login) explain.Client {
	return explain.Client{Node: b.config.Cluster.Name, Name: login.ClientName, User: login.User, Protocol: login.Protocol, Remote: login.Remote}
}

func (c *consumer) reads(name string) bool {
	if m, merged := c.feed.(*merge); merged {
		return m.reads(name)
	}
	return c.feed == nil && c.queue == name
}

func (c *consumer) describe() explain.Consumer {
	b := c.session.broker
	d := explain.Consumer{
		Client: b.describeClient(&c.session.login), Paced: c.paced, Selective: c.filter != nil && !c.sifts, Prefetch: c.prefetch,
		Workers: c.takenCount + c.idle, Running: c.takenCount,
	}
	var freeSince int64
	if !c.paced {
		// It can have started a message no earlier than it finished the one before.
		d.Workers, freeSince = c.credit.Workers, c.finishedAt
		d.Running = min(len(c.held), d.Workers)
	}
	d.Buffered = len(c.held) - d.Running - len(c.reserve)
	if d.Running > 0 && c.held[0].since != 0 {
		d.RunningFor = b.age(max(c.held[0].since, freeSince))
	}
	if d.Buffered > 0 && c.held[d.Running].since != 0 {
		d.BufferedFor = b.age(c.held[d.Running].since)
	}
	c.work.describe(&d, b.now)
	return d
}

// destination is where a publish is going.
type destination struct {
	name  string
	topic bool
}

func destinationOf(pub *publication) (destination, bool) {
	if messages := pub.command.Messages; len(messages) > 0 {
		return destination{messages[0].Destination, messages[0].Topic}, true
	}
	return destination{}, false
}

func (d destination) feeds(name string) bool {
	if _, patterns, subscribed := strings.Cut(name, "@"); subscribed {
		return d.topic && slices.ContainsFunc(strings.Split(patterns, ","), func(pattern string) bool { return queue.Match(pattern, d.name) })
	}
	return !d.topic && d.name == name
}

// eachBlocked visits the producers that wait for room, and the latest to be refused it.
func (b *Broker) eachBlocked(visit func(destination, explain.Blocked)) {
	describe := func(client explain.Client, cause *refusal.Error, since int64) explain.Blocked {
		return explain.Blocked{Client: client, Code: string(cause.Code), Limit: cause.Limit, Message: cause.Message, For: b.age(since)}
	}
	for _, l := range b.admission.lines {
		for place := l.producers.Front(); place != nil; place = place.Next() {
			p := place.Value.(*producer)
			if len(p.waiting) == 0 {
				continue
			}
			if to, ok := destinationOf(p.waiting[0]); ok {
				blocked := describe(b.describeClient(&p.session.login), l.cause, p.waiting[0].firstSent)
				blocked.Waiting = len(p.waiting)
				visit(to, blocked)
			}
		}
	}
	b.refusals.forget(b.now)
	for to, run := range b.refusals {
		blocked := describe(run.client, run.cause, run.first)
		blocked.Refused = run.count
		visit(to, blocked)
	}
}

// refusals remembers, by destination, the publishes that were lately refused for lack of room.
type refusals map[destination]*refusalRun

type refusalRun struct {
	client      explain.Client
	cause       *refusal.Error
	count       int64
	first, last int64
}

var noRoom = []refusal.Code{refusal.StoreFull, refusal.TempFull, refusal.QueueFull, refusal.DiskFull, refusal.QuotaExceeded, refusal.BreakerOpen, refusal.Overloaded}

// noteRefusal is told the outcome of every publication.
func (b *Broker) noteRefusal(pub *publication, cause *refusal.Error) {
	if cause == nil || !slices.Contains(noRoom, cause.Code) {
		return
	}
	b.refusedPublishes[cause.Code]++
	to, ok := destinationOf(pub)
	run := b.refusals[to]
	if !ok || run == nil && len(b.refusals) >= rememberedRefusals {
		return
	}
	if run == nil {
		run = &refusalRun{first: b.now}
		b.refusals[to] = run
	}
	run.client, run.cause, run.last = b.describeClient(&pub.producer.session.login), cause, b.now
	run.count++
}

func (r refusals) forget(now int64) {
	maps.DeleteFunc(r, func(_ destination, run *refusalRun) bool { return now-run.last > int64(refusalMemory) })
}

const blockedTopic = "blocked"

// blockedQueues names the queues whose producers this node holds back.
func (b *Broker) blockedQueues(string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	names := map[string]bool{}
	b.eachBlocked(func(to destination, blocked explain.Blocked) {
		if to.topic && blocked.Code == string(refusal.QueueFull) {
			to.name = cmp.Or(blocked.Limit, to.name) // the subscription that is full
		}
		if len(names) < reportedClients {
			names[to.name] = true
		}
	})
	return slices.Collect(maps.Keys(names))
}
