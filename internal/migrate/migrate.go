package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/transport/openwire"
)

const (
	// clientID keeps two migrations from reading one broker, which would mix up the order.
	clientID = "sluice-migrate"
	// clientIDPatience is how long a broker may take to notice that the last holder of an id has died.
	clientIDPatience = 3 * time.Second

	// maxPasses ends a migration that does not follow, while producers are still at work.
	maxPasses = 3
	// A migration that follows looks at every source once a followPause, gives each at most followTurn,
	// and has lastPass to move what came just before it was stopped.
	followPause = 500 * time.Millisecond
	followTurn  = 10 * time.Second
	lastPass    = 5 * time.Second
)

// Options says what to move.
type Options struct {
	From openwire.Remote
	// Queues has names and patterns. With none it stands for all queues, and for the scheduled messages of topics too.
	Queues []string
	// WildcardQueues has queues that a virtual topic's consumer has made with a wildcard in their names. ActiveMQ
	// lists them only after a restart.
	WildcardQueues []string
	// Durables has subscriptions as CLIENT_ID:NAME. A final * stands for any rest.
	Durables []string
	// OnlyDurables leaves the queues and the scheduler alone.
	OnlyDurables bool
	DryRun       bool
	// Follow keeps moving what arrives.
	Follow bool

	// OnProgress is told after each batch, and OnProblem as one is first met. Neither may be nil.
	OnProgress func(*Counts)
	OnProblem  func(source *Counts, problem string)
}

// migration is one run.
type migration struct {
	Options
	cluster *cluster
	broker  *openwire.Client
	replies *replies
	// stopping ends when no more batches are to be begun. The one under way is finished.
	stopping context.Context

	sources   map[string]*source
	scheduled *Counts
	inDoubt   *Counts
	unnamed   []string
	taken     int
}

// Run moves messages until ActiveMQ has none, or with Follow until ctx ends. The report is good after an error too.
func Run(ctx context.Context, api API, options Options) (*Report, error) {
	m := &migration{
		Options: options, cluster: &cluster{api: api, settled: map[fingerprint]bool{}}, stopping: ctx, sources: map[string]*source{},
	}
	err := m.connect(ctx)
	if err != nil {
		return new(Report), err
	}
	defer m.broker.Close()
	work := context.WithoutCancel(ctx)
	if err = m.run(work); err == nil {
		err = cmp.Or(m.countInDoubt(work), m.countCluster(work))
	}
	return m.report(), err
}

func (m *migration) connect(ctx context.Context) (err error) {
	id := clientID
	if m.DryRun {
		id = ""
	}
	if m.broker, err = m.dial(ctx, id); isTaken(err) {
		return fmt.Errorf("another migration is reading %s; stop it, or if its machine has died, wait a minute for ActiveMQ to notice (%w)", m.From.Address, err)
	} else if err != nil {
		return fmt.Errorf("connecting to ActiveMQ: %w", err)
	}
	if err = m.cluster.load(ctx); err == nil {
		m.replies, err = openReplies(ctx, m.broker)
	}
	if err != nil {
		m.broker.Close()
	}
	return err
}

func (m *migration) dial(ctx context.Context, id string) (*openwire.Client, error) {
	for deadline := time.Now().Add(clientIDPatience); ; {
		c, err := m.From.Dial(ctx, id)
		if !isTaken(err) || time.Now().After(deadline) || !pause(ctx, clientIDPatience/10) {
			return c, err
		}
	}
}

func isTaken(err error) bool {
	e, ok := errors.AsType[*openwire.Exception](err)
	return ok && strings.HasSuffix(e.Class, "InvalidClientIDException")
}

func (m *migration) run(ctx context.Context) error {
	if err := m.findDurables(ctx); err != nil {
		return err
	}
	for m.Follow {
		if err := m.pass(ctx); err != nil {
			return err
		}
		if m.Follow = pause(m.stopping, followPause); !m.Follow {
			last, cancel := context.WithTimeout(ctx, lastPass)
			defer cancel()
			m.stopping = last
		}
	}
	// While its memory is full, ActiveMQ shows nothing of a queue that is on disk. A pass may have freed some.
	for range maxPasses {
		before := m.taken
		if err := m.pass(ctx); err != nil || m.taken == before || m.stopping.Err() != nil {
			return err
		}
	}
	return nil
}

// pass moves what each source holds now. The cluster has every queue and subscription before it may send a
// scheduled message to them. And the scheduler goes first, so that what it sends meanwhile is found in the queues.
func (m *migration) pass(ctx context.Context) error {
	if err := m.findQueues(ctx); err != nil {
		return err
	}
	for _, s := range m.sorted() {
		if err := m.prepare(ctx, s); err != nil && !isVerdict(err) { // which matters only if it has messages
			return err
		}
	}
	if !m.OnlyDurables {
		m.scheduled = cmp.Or(m.scheduled, &Counts{Kind: Scheduler, Name: schedulerTopic.Name, Queue: string(destination.Jobs)})
		if err := m.attempt(m.scheduled, func() error { return m.moveJobs(ctx) }); err != nil {
			return err
		}
	}
	// Reading a queue has ActiveMQ dead-letter what has expired in it, perhaps into a new queue.
	if err := m.moveAll(ctx, false); err != nil {
		return err
	}
	if err := m.findQueues(ctx); err != nil {
		return err
	}
	if err := m.moveAll(ctx, true); err != nil || m.DryRun {
		return err
	}
	return m.cluster.tidy(ctx)
}

func (m *migration) moveAll(ctx context.Context, deadLetters bool) error {
	for _, s := range m.sorted() {
		if batch.IsDeadLetterQueue(s.From) == deadLetters {
			if err := m.attempt(s.Counts, func() error { return m.move(ctx, s) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// attempt makes a refusal by either side a problem of that source alone. Problems of earlier passes are dropped.
func (m *migration) attempt(c *Counts, step func() error) error {
	earlier := c.Problems
	c.Problems = nil
	err := step()
	if _, refused := errors.AsType[*openwire.Exception](err); refused {
		c.note("ActiveMQ refuses: " + err.Error())
	} else if isVerdict(err) {
		c.note(err.Error())
	} else if err != nil {
		return fmt.Errorf("%s %.200q: %w", c.Kind, c.Name, err)
	}
	for _, problem := range c.Problems {
		if !slices.Contains(earlier, problem) && m.Follow {
			m.OnProblem(c, problem)
		}
	}
	return nil
}

// wantsQueue reports whether the options cover a queue.
func (o *Options) wantsQueue(name string) bool {
	return !o.OnlyDurables && (len(o.Queues) == 0 || slices.ContainsFunc(o.Queues, func(pattern string) bool {
		return destination.Escape(pattern).Matches(destination.Escape(name))
	}))
}

// findQueues adds those that are new. A queue that was named is taken to exist only if ActiveMQ lists none,
// because reading it would create it.
func (m *migration) findQueues(ctx context.Context) error {
	if m.OnlyDurables {
		return nil
	}
	names, err := listQueues(ctx, m.broker)
	if errors.Is(err, errNoList) && len(m.Queues) > 0 && !destination.Escape(strings.Join(m.Queues, ".")).IsPattern() {
		names, err = m.Queues, nil
	}
	if err != nil {
		return err
	}
	names = append(names, m.WildcardQueues...)
	for _, name := range names {
		if m.wantsQueue(name) || slices.Contains(m.WildcardQueues, name) {
			m.add(Queue, name, openwire.Source{From: jmsmodel.Destination{Kind: jmsmodel.Queue, Name: name}})
		}
	}
	for _, pattern := range m.Queues {
		one := Options{Queues: []string{pattern}}
		if !slices.ContainsFunc(names, one.wantsQueue) && !m.Follow && m.sources[key(Queue, pattern)] == nil {
			return fmt.Errorf("ActiveMQ has no queue %q; --dry-run without --queue lists those that it has", pattern)
		}
	}
	return nil
}

func (m *migration) findDurables(ctx context.Context) error {
	all, err := m.From.Durables(ctx)
	if err != nil && len(m.Durables) > 0 {
		return fmt.Errorf("listing durable subscriptions: %w", err)
	}
	matched := map[string]bool{}
	for _, d := range all {
		name, wanted := d.ClientID+":"+d.Durable, false
		for _, given := range m.Durables {
			if prefix, wild := strings.CutSuffix(given, "*"); given == name || wild && strings.HasPrefix(name, prefix) {
				wanted, matched[given] = true, true
			}
		}
		if wanted {
			m.add(Durable, name, d)
		} else {
			m.unnamed = append(m.unnamed, name)
		}
	}
	for _, given := range m.Durables {
		if !matched[given] && given != "*" {
			return fmt.Errorf("ActiveMQ has no durable subscription %q; --dry-run without --durable lists those that it has, as CLIENT_ID:NAME", given)
		}
	}
	return nil
}

func key(kind Kind, name string) string { return string(kind) + " " + name }

func (m *migration) add(kind Kind, name string, from openwire.Source) {
	if m.sources[key(kind, name)] == nil {
		m.sources[key(kind, name)] = &source{Counts: &Counts{Kind: kind, Name: name}, Source: from}
	}
}

func (m *migration) sorted() []*source {
	return slices.SortedFunc(maps.Values(m.sources), func(a, b *source) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// countInDoubt is for the messages that prepared transactions hold, which no consumer can see.
func (m *migration) countInDoubt(ctx context.Context) error {
	n, err := m.broker.InDoubt(ctx)
	if err != nil {
		return fmt.Errorf("listing ActiveMQ's prepared XA transactions: %w", err)
	}
	if n > 0 {
		m.inDoubt = &Counts{Kind: Transactions, Name: "prepared", Left: int64(n), Partial: true}
		m.inDoubt.note(fmt.Sprintf("%d in doubt, whose messages cannot be moved; have their coordinators recover them on ActiveMQ, and run this again", n))
	}
	return nil
}

func (m *migration) countCluster(ctx context.Context) error {
	depths, err := m.cluster.depths(ctx)
	for _, s := range m.sources {
		s.Holds = depths[s.Queue]
	}
	if m.scheduled != nil {
		m.scheduled.Holds = depths[m.scheduled.Queue]
	}
	return err
}

func (m *migration) report() *Report {
	r := &Report{DryRun: m.DryRun, Unnamed: slices.Sorted(slices.Values(m.unnamed))}
	for _, s := range m.sorted() {
		r.Sources = append(r.Sources, s.Counts)
	}
	if m.scheduled != nil {
		r.Sources = append(r.Sources, m.scheduled)
	}
	if m.inDoubt != nil {
		r.Sources = append(r.Sources, m.inDoubt)
	}
	return r
}
