package explain

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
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

// scene is one queue: published to through the first node, consumed through the second and
// explained by the third.
type scene struct{ clustertest.Fixture }

func newScene(t *testing.T, kind string) *scene {
	return sceneIn(clustertest.ThreeNodes(t, sluicetest.Policy(policy)), kind)
}

func sceneIn(f clustertest.Fixture, kind string) *scene {
	return &scene{f.Via(0, client.Name("producer")).On(kind + ".q")}
}

func (s *scene) publish(count int, options ...client.PublishOption) {
	s.Helper()
	s.PublishEach(count, func(int) *client.Confirm { return s.Begin([]byte("work"), options...) })
}

// background runs until the test ends.
func (s *scene) background(run func(context.Context)) {
	var running sync.WaitGroup
	running.Go(func() { run(s.Context()) })
	s.Cleanup(running.Wait)
}

func (s *scene) publishEvery(period time.Duration) {
	s.background(func(ctx context.Context) {
		for testkit.Sleep(ctx, period) == nil {
			_, _ = s.Client.PublishAsync(ctx, s.Queue, []byte("work")) // the findings show whether it went
		}
	})
}

func (s *scene) consume(name string, handler client.Handler, options ...client.ConsumeOption) {
	s.Helper()
	s.Via(1, client.Name(name)).Consume(handler, append(options, client.ShutdownGrace(time.Millisecond))...)
}

func (s *scene) subscribeByStomp(headers string) net.Conn {
	s.Helper()
	conn, err := s.Cluster.DialContext(s.Ctx, "tcp", s.Cluster.Nodes()[1].AddrOf("stomp"))
	s.Must(err)
	s.Cleanup(func() { conn.Close() })
	s.Must(conn.SetDeadline(time.Now().Add(testkit.Patience)))
	_, err = fmt.Fprintf(conn, "CONNECT\naccept-version:1.2\nhost:sluice\n\n\x00"+
		"SUBSCRIBE\nid:1\ndestination:/queue/%s\nack:client-individual\n%s\n\x00", s.Queue, headers)
	s.Must(err)
	return conn
}

func taking(d time.Duration) client.Handler {
	return func(ctx context.Context, _ *client.Message) error { return testkit.Sleep(ctx, d) }
}

// getJSON asks over plain HTTP, which unlike the fixture's client needs no leader.
func (s *scene) getJSON(address string, document any) (status int) {
	s.Helper()
	response, err := s.Cluster.HTTPClient().Get(address)
	s.Must(err)
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK && document != nil {
		s.Must(json.NewDecoder(response.Body).Decode(document))
	}
	return response.StatusCode
}

func (s *scene) explain() (report explain.Report) {
	s.Helper()
	s.getJSON(s.Cluster.Nodes()[2].URL()+"/v1/queues/"+url.PathEscape(s.Queue)+"/explain", &report)
	return report
}

func (s *scene) await(what string, holds func(explain.Report) bool) explain.Report {
	s.Helper()
	return testkit.Await(s, what, s.explain, holds)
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
