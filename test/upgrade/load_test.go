//go:build upgrade

package upgrade

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// loadPolicy has periods of years where a limit must be exact however long the test takes.
const loadPolicy = `
queues:
  keyed:    {ordered: true, delivery_quota: [brisk]}
  failing:  {max_attempts: 2, backoff: 10ms, retry_queue: failing.retry, dead_letter: failing.dead}
  flaky:    {backoff: 1ms, max_attempts: 0, breaker: {per: key, min_calls: 2, open_for: 20ms}}
  paced:    {publish_quota: [smooth]}
  "full.>": {store_limit: 1KiB}
  spent:    {publish_quota: [single]}
  weighed:  {publish_quota: [bytes]}
quotas:
  token-bucket:   {rate: 3/1000d, per: key}
  leaky-bucket:   {algorithm: leaky-bucket, rate: 1/1000d, burst: 3, per: key}
  sliding-window: {algorithm: sliding-window, rate: 3/1000d, per: key}
  fixed-window:   {algorithm: fixed-window, rate: 3/3650d, per: key}
  refilling:      {rate: 5/s, burst: 2}
  concurrency:    {algorithm: concurrency, limit: 2, permit_ttl: 1d}
  breaker:        {algorithm: breaker, min_calls: 2, open_for: 1000d, window: 1d, per: key}
  brisk:          {algorithm: sliding-window, rate: 100/s}
  smooth:         {algorithm: leaky-bucket, rate: 100/s, max_wait: 1m}
  single:         {rate: 1/1000d}
  bytes:          {rate: 1KiB/s, cost: bytes}
`

// pace is how long a worker rests between two rounds.
const pace = 50 * time.Millisecond

// load keeps a cluster busy with many kinds of work, each of which checks its own promise.
type load struct {
	t       *testing.T
	cluster *proc.Cluster
	// calls ends with the test; rounds ends earlier, when no new work may begin.
	calls, rounds context.Context
	stopRounds    func()
	// gate is held for reading during each round, so that the test can pause them all.
	gate    sync.RWMutex
	workers sync.WaitGroup
	dialed  int
	// progress has a number for each kind of work, which rises while that succeeds.
	progress map[string]*atomic.Int64
	// audits run once the rounds have stopped.
	audits []func()
}

// startLoad returns once every kind of work has been done. released is the release's command line.
func startLoad(t *testing.T, c *proc.Cluster, released func(args ...string) proc.Command) *load {
	l := &load{t: t, cluster: c, calls: t.Context(), progress: map[string]*atomic.Int64{}}
	l.rounds, l.stopRounds = context.WithCancel(l.calls)
	withInput(released("apply", "-"), loadPolicy).Output(t)
	withInput(released("user", "add", "root", "--admin", ">"), "root's password").Output(t)
	withInput(released("user", "add", "shop", "--publish", "plain", "--consume", "plain"), "shop's password").Output(t)
	released("quota", "acquire", "concurrency").Output(t) // held throughout
	t.Cleanup(l.workers.Wait)

	l.startMessages()
	l.startRefusals()
	l.startCommandLine(released)
	l.startQuotas()
	l.startAdministration()
	l.flows()
	return l
}

func withInput(c proc.Command, input string) proc.Command {
	c.Stdin = strings.NewReader(input)
	return c
}

// dial begins at each node in turn, so that nodes of both releases propose.
func (l *load) dial(options ...client.DialOption) *client.Client {
	servers := strings.Split(l.cluster.Servers(), ",")
	l.dialed++
	first := l.dialed % len(servers)
	c, err := client.Dial(l.calls, strings.Join(slices.Concat(servers[first:], servers[:first]), ","),
		append(options, client.GiveUpAfter(testkit.Patience))...)
	testkit.Must(l.t, err)
	l.t.Cleanup(func() { c.Close() })
	return c
}

// track returns the number by which flows knows that some work goes on.
func (l *load) track(name string) *atomic.Int64 {
	l.progress[name] = new(atomic.Int64)
	return l.progress[name]
}

// spawn runs work beside the test, which fails if it does.
func (l *load) spawn(name string, work func() error) {
	l.workers.Go(func() {
		if err := work(); err != nil && l.calls.Err() == nil {
			l.t.Errorf("%s: %v", name, err)
		}
	})
}

// repeat runs rounds numbered from 1 until the load stops, or one fails.
func (l *load) repeat(name string, rest time.Duration, round func(n int64) error) {
	gated := func(n int64) error {
		l.gate.RLock()
		defer l.gate.RUnlock()
		if l.rounds.Err() != nil {
			return nil
		}
		return round(n)
	}
	l.spawn(name, func() error {
		for n := int64(1); l.rounds.Err() == nil; n++ {
			if err := gated(n); err != nil {
				return fmt.Errorf("round %d: %w", n, err)
			}
			_ = testkit.Sleep(l.rounds, rest) // the loop sees the end
		}
		return nil
	})
}

// flows waits until every kind of work has moved on.
func (l *load) flows() {
	l.t.Helper()
	marks := map[string]int64{}
	for name, done := range l.progress {
		marks[name] = done.Load()
	}
	for name, mark := range marks {
		testkit.Until(l.t, name+" moves on", func() bool { return l.progress[name].Load() > mark || l.t.Failed() })
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// paused runs look while no round does. Consumers and the cluster's timers go on.
func (l *load) paused(look func()) {
	l.gate.Lock()
	defer l.gate.Unlock()
	look()
}

// finish stops the load, and requires that the cluster kept every promise to it.
func (l *load) finish() {
	l.paused(l.stopRounds)
	for _, audit := range l.audits {
		audit()
	}
}
