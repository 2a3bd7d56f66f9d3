package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// shared is on real sockets and disks. It serves the examples, and the tests that need those.
var shared *sluicetest.Cluster

const policy = `
queues:
  ">":        {backoff: 1ms}
  "small.>":  {store_limit: 4KiB}
  "brief.>":  {ack_timeout: 1s}
  "thrice.>": {max_attempts: 3}
quotas:
  smtp:     {rate: 10/s}
  signups:  {rate: 2/h, per: key}
  hourly:   {rate: 1/h, per: key}
  paced:    {rate: 20/s, burst: 1, per: key}
  database: {algorithm: concurrency, limit: 1, per: key}
  backend:  {algorithm: concurrency, limit: 200, adaptive: true}
  ip:       {rate: 100/d, per: key}
  user:     {rate: 20/d, per: key}
  tokens:   {rate: 1000000/month, per: key}
`

func TestMain(m *testing.M) {
	var err error
	if shared, err = sluicetest.Start(sluicetest.Policy(policy)); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

var names atomic.Int64

// unique returns a name that no other test, or run of this one, has used.
func unique(prefix string) string { return fmt.Sprintf("%s.n%d", prefix, names.Add(1)) }

type fixture = clustertest.Fixture

// setUp starts a node in memory. The queue gets its settings from its kind, as in policy.
func setUp(t *testing.T, kind string, options ...client.DialOption) fixture {
	return clustertest.OneNode(t, sluicetest.Policy(policy)).Via(0, options...).On(unique(kind))
}

// setUpOnThree is setUp for a test that moves between nodes.
func setUpOnThree(t *testing.T, kind string) fixture {
	return clustertest.ThreeNodes(t, sluicetest.Policy(policy)).On(unique(kind))
}

// setUpOnSockets is setUp on the real clock, with the shared cluster.
func setUpOnSockets(t *testing.T, kind string) fixture {
	t.Parallel()
	return clustertest.New(t, shared).On(unique(kind))
}

// counting checks that the messages are the numbers from first on, in order.
func counting(f fixture, first int, messages []*client.Message) {
	f.Helper()
	for i, m := range messages {
		if string(m.Body) != fmt.Sprint(first+i) {
			f.Fatalf("got %q where %d belongs", m.Body, first+i)
		}
	}
}

func awaitEmpty(f fixture) {
	f.Helper()
	f.AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready+q.Delayed+q.Unacked == 0 })
}

// into is a handler that passes its messages on.
func into(messages chan<- *client.Message) client.Handler {
	return func(_ context.Context, m *client.Message) error {
		messages <- m
		return nil
	}
}
