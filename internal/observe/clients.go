package observe

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	clientsTopic = "clients"
	blockedTopic = "blocked"
	// reportedClients bounds the consumers, and the producers, that a node reports for a queue.
	reportedClients = 1000
)

// clients is what only a queue's clients' own node knows of them.
type clients struct {
	Consumers []explain.Consumer `json:"consumers"`
	Blocked   []explain.Blocked  `json:"blocked"`
	Failures  []explain.Failure  `json:"failures"`
}

func (o *Observer) clientsOf(name string) (found clients) {
	for _, c := range o.broker.ConsumersOf(destination.Name(name), reportedClients) {
		found.Consumers = append(found.Consumers, o.describeConsumer(&c))
	}
	for to, blocked := range o.blocked() {
		if o.reaches(to, destination.Name(name)) && len(found.Blocked) < reportedClients {
			found.Blocked = append(found.Blocked, blocked)
		}
	}
	found.Failures = o.counters.failuresOf(destination.Name(name))
	return found
}

// reaches reports whether what is published to a destination may go to a queue.
func (o *Observer) reaches(from destination.Destination, queue destination.Name) bool {
	o.replica.Lock()
	defer o.replica.Unlock()
	return slices.ContainsFunc(o.replica.State().Reach(from), func(d destination.Destination) bool { return d.Feeds(queue) })
}

func (o *Observer) describeClient(login *auth.Login) explain.Client {
	return explain.Client{Node: o.replica.Name(), Name: login.ClientName, User: login.User, Protocol: login.Protocol, Remote: login.Remote}
}

func (o *Observer) describeConsumer(c *broker.ConsumerStats) explain.Consumer {
	in := func(d time.Duration) explain.Seconds { return seconds(int64(d)) }
	var connection string
	if c.Connection.Serial != 0 {
		connection = c.Connection.String()
	}
	var crowd *explain.Crowd
	if s := c.Crowd; s != nil {
		crowd = &explain.Crowd{
			Process: s.Process, Busy: s.Busy, Finishes: s.Finishes, Bunched: s.Bunched,
			Work: in(s.Work), Gap: in(s.Gap), Silence: in(s.Silence), Early: s.Early,
		}
	}
	return explain.Consumer{
		Crowd: crowd, HeldBack: c.HeldBack,
		Connection: connection, Oldest: c.Oldest, HeldFor: in(c.HeldFor),
		Client: o.describeClient(c.Login), Paced: c.Paced, Selective: c.Selective, Prefetch: c.Prefetch, MaxUnacked: c.MaxUnacked,
		Workers: c.Workers, Running: c.Running, Buffered: c.Buffered, RunningFor: in(c.RunningFor), BufferedFor: in(c.BufferedFor),
		Period: in(c.Period), Finished: c.Finished, Work: in(c.Mean), Spread: in(c.Spread),
		Usual: in(c.Usual), EverFinished: c.EverFinished, Serial: in(c.Serial), Failures: c.Failures, LastFailure: c.LastFailure,
	}
}

// blocked yields the producers that wait for room, and the latest to be refused it.
func (o *Observer) blocked() iter.Seq2[destination.Destination, explain.Blocked] {
	now := o.replica.Group().Now()
	runs := o.counters.refusalRuns(now)
	waiting := o.waitingProducers()
	return func(yield func(destination.Destination, explain.Blocked) bool) {
		for _, run := range append(waiting, runs...) {
			p := &run.latest
			blocked := explain.Blocked{
				Client: o.describeClient(p.Login), Code: string(p.Cause.Code), Limit: p.Cause.Limit, Key: p.Cause.Key, Message: p.Cause.Message,
				For: age(p.Since, now), Waiting: p.Waiting, Refused: run.count,
			}
			if !yield(p.To, blocked) {
				return
			}
		}
	}
}

func (o *Observer) waitingProducers() (waiting []refusalRun) {
	for _, p := range o.broker.BlockedProducers() {
		waiting = append(waiting, refusalRun{latest: p})
	}
	return append(waiting, o.blockedSchedules()...)
}

// blockedSchedules counts them as producers of the leader's node, which publishes for them.
func (o *Observer) blockedSchedules() (waiting []refusalRun) {
	if leader, _ := o.replica.Group().Leader(); leader != o.replica.Name() {
		return nil
	}
	o.replica.Lock()
	defer o.replica.Unlock()
	state := o.replica.State()
	for _, s := range state.Schedules() {
		if !s.Blocked {
			continue
		}
		settings := state.Policy().Schedules[s.Name]
		waiting = append(waiting, refusalRun{latest: broker.BlockedProducer{
			Login: &auth.Login{ClientName: s.Name, Protocol: "schedule", Remote: "a schedule"}, To: settings.Destination(), Since: s.Through.Nanos(), Waiting: 1,
			Cause: &refusal.Error{
				Code: s.Refusal.Code, Limit: s.Refusal.Limit, Key: s.Refusal.Key,
				Message: fmt.Sprintf("schedule %q cannot publish, as %v", s.Name, s.Refusal),
			},
		}})
	}
	return waiting
}

// blockedQueues names the queues whose producers this node holds back.
func (o *Observer) blockedQueues(string) []string {
	names := map[string]bool{}
	for to, blocked := range o.blocked() {
		name := string(to.Name)
		if blocked.Code == string(refusal.QueueFull) {
			name = cmp.Or(blocked.Limit, name) // the one that is full, of those that a topic or a route leads to
		}
		if len(names) < reportedClients {
			names[name] = true
		}
	}
	return slices.Collect(maps.Keys(names))
}

// BlockedQueues is the set of queues whose producers any node holds back.
func (o *Observer) BlockedQueues(ctx context.Context) map[string]bool {
	blocked := map[string]bool{}
	for _, names := range askAll[[]string](ctx, o, blockedTopic, "") {
		for _, name := range names {
			blocked[name] = true
		}
	}
	return blocked
}
