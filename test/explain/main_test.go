package explain

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/sluicetest"
)

const (
	patience = time.Minute
	poll     = 100 * time.Millisecond
)

// A queue gets its policy from the first word of its name.
const policy = `
quotas:
  trickle: {rate: 2/s, burst: 1}
  merchant: {rate: 2/s, burst: 1, per: key}
  database: {algorithm: concurrency, limit: 1}
  scarce: {rate: 1/h, per: key}
queues:
  "small.>": {store_limit: 1KiB}
  "rationed.>": {publish_quota: [scarce]}
  "metered.>": {delivery_quota: [trickle]}
  "merchants.>": {delivery_quota: [merchant]}
  "pooled.>": {delivery_quota: [database]}
  "ordered.>": {ordered: true}
  "fragile.>": {max_attempts: 1}
  "guarded.>": {breaker: {failure_ratio: 0.5, min_calls: 5, open_for: 10m}}
  "guardedkeys.>": {breaker: {failure_ratio: 0.5, min_calls: 5, open_for: 10m, per: key}, backoff: 10ms}
`

var shared *sluicetest.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = sluicetest.Start(sluicetest.Policy(policy)); err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	shared.Close()
	os.Exit(code)
}

// scene is one queue: published to through the first node, consumed through the second and
// explained by the third.
type scene struct {
	*testing.T
	cluster  *sluicetest.Cluster
	queue    string
	producer *client.Client
}

var scenes atomic.Int64

func newScene(t *testing.T, kind string) *scene {
	t.Parallel()
	return sceneIn(t, shared, kind)
}

func sceneIn(t *testing.T, cluster *sluicetest.Cluster, kind string) *scene {
	return &scene{t, cluster, fmt.Sprintf("%s.n%d", kind, scenes.Add(1)), cluster.Nodes()[0].Dial(client.Name("producer"))}
}

func (s *scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) publish(count int, options ...client.PublishOption) {
	s.Helper()
	for range count {
		_, err := s.producer.PublishAsync(s.Context(), s.queue, []byte("work"), options...)
		s.check(err)
	}
	s.check(s.producer.Flush(s.Context()))
}

// background runs until the test ends.
func (s *scene) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(s.Context()) })
	s.Cleanup(running.Wait)
}

func (s *scene) publishEvery(period time.Duration) {
	s.background(func(ctx context.Context) {
		for sleep(ctx, period) == nil {
			_, _ = s.producer.PublishAsync(ctx, s.queue, []byte("work")) // the findings show whether it went
		}
	})
}

func (s *scene) consume(name string, handler client.Handler, options ...client.ConsumeOption) {
	s.Helper()
	c, ready := s.cluster.Nodes()[1].Dial(client.Name(name), client.OnError(func(error) {})), make(chan struct{})
	options = append(options, client.OnReady(func() { close(ready) }), client.ShutdownGrace(time.Millisecond))
	s.background(func(ctx context.Context) { _ = c.Consume(ctx, s.queue, handler, options...) })
	select {
	case <-ready:
	case <-time.After(patience):
		s.Fatal("the consumer never started")
	}
}

func (s *scene) subscribeByStomp(headers string) net.Conn {
	s.Helper()
	conn, err := net.Dial("tcp", s.cluster.Nodes()[1].AddrOf("stomp"))
	s.check(err)
	s.Cleanup(func() { conn.Close() })
	s.check(conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:sluice\n\n\x00"+
		"SUBSCRIBE\nid:1\ndestination:/queue/%s\nack:client-individual\n%s\n\x00", s.queue, headers)
	s.check(err)
	return conn
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func taking(d time.Duration) client.Handler {
	return func(ctx context.Context, _ *client.Message) error { return sleep(ctx, d) }
}

func getJSON(t *testing.T, address string, document any) (status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && document != nil {
		if err := json.NewDecoder(response.Body).Decode(document); err != nil {
			t.Fatal(err)
		}
	}
	return response.StatusCode
}

func (s *scene) explain() (report explain.Report) {
	s.Helper()
	getJSON(s.T, s.cluster.Nodes()[2].URL()+"/v1/queues/"+url.PathEscape(s.queue)+"/explain", &report)
	return report
}

func (s *scene) await(what string, holds func(explain.Report) bool) explain.Report {
	s.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		report := s.explain()
		if holds(report) {
			return report
		}
		if time.Now().After(deadline) {
			s.Fatalf("never %s: %+v", what, report)
		}
	}
}

// expect waits for a cause to come first, with each of the fragments in its evidence or remedy.
func (s *scene) expect(cause explain.Cause, fragments ...string) explain.Report {
	s.Helper()
	report := s.await(fmt.Sprint(cause, " first, with ", fragments), func(r explain.Report) bool {
		if len(r.Findings) == 0 || r.Findings[0].Cause != cause {
			return false
		}
		for _, fragment := range fragments {
			if !strings.Contains(r.Findings[0].Evidence+"\n"+r.Findings[0].Remedy, fragment) {
				return false
			}
		}
		return true
	})
	s.Logf("%+v", report.Findings)
	return report
}

func (s *scene) expectOnly(cause explain.Cause, fragments ...string) explain.Report {
	s.Helper()
	report := s.expect(cause, fragments...)
	if len(report.Findings) > 1 {
		s.Errorf("want only %s", cause)
	}
	return report
}
