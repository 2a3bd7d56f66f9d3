package explain

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func (s *scene) publishForEach(tenants int) {
	s.Helper()
	s.PublishEach(tenants, func(i int) *client.Confirm { return s.Begin(nil, client.Key(fmt.Sprint("tenant", i))) })
}

func failingIf(fails func(*client.Message) bool) client.Handler {
	return func(_ context.Context, m *client.Message) error {
		if fails(m) {
			return errors.New("502")
		}
		return nil
	}
}

func TestOneFailingTenantOfTwoThousandIsToBePausedAlone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publishForEach(2000)
		s.publish(10, client.Key("o'brien & co"))
		s.consume("worker", failingIf(func(m *client.Message) bool { return m.Key == "o'brien & co" }), client.Concurrency(16))
		s.expectOnly(explain.FailingHandlers, "sluice queue pause "+s.Queue+` --key 'o'"'"'brien & co'`)
	})
}

func TestOnePoisonMessageIsNamed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		poison := s.Publish("poison")
		s.publishEvery(200 * time.Millisecond)
		s.consume("worker", failingIf(func(m *client.Message) bool { return m.ID == poison }))
		s.expectOnly(explain.FailingHandlers, fmt.Sprint("sluice message show ", poison))
	})
}

func TestEveryOpenBreakerIsCounted(t *testing.T) {
	t.Parallel()
	for _, tenants := range []int{30, testkit.Size(1500, 30_000)} {
		t.Run(fmt.Sprint(tenants), func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := sceneIn(clustertest.OneNode(t), "touchy")
				s.Configure("breaker: {failure_ratio: 0.5, min_calls: 1, open_for: 1h, per: key}, backoff: 10m")
				s.publishForEach(tenants)
				s.consume("worker", failingIf(func(*client.Message) bool { return true }), client.Concurrency(256))
				s.AwaitHolding(clustertest.Holding{Delayed: int64(tenants)})
				f := clustertest.Get[explain.Report](s.Fixture, "/v1/queues/"+s.Queue+"/explain").Findings[0]
				testkit.Equal(t, "the open breakers", f.OpenBreakers, tenants)
				testkit.Equal(t, "the remedy", f.Remedy, "sluice queue pause "+s.Queue+" --key tenant0")
				testkit.Equal(t, "the gauge", s.metric(`sluice_queue_open_breakers{queue="touchy.q"}`), float64(tenants))
			})
		})
	}
}

func TestAKeyThatFillsTheQueueIsToBeLimited(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.Configure("store_limit: 16KiB")
		s.background(func(ctx context.Context) {
			for ctx.Err() == nil {
				_, _ = s.Client.Publish(ctx, s.Queue, make([]byte, 200), client.Key("flood")) // blocks until the test ends
			}
		})
		s.expect(explain.ProducersBlocked, `Key "flood" has`, "--key-limit 4KiB")
	})
}

func TestABacklogWithNoKnownCauseIsStillReported(t *testing.T) {
	t.Parallel()
	t.Run("a consumer is a little too slow", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			s := newScene(t, "plain")
			s.consume("worker", taking(500*time.Millisecond))
			s.publishEvery(400 * time.Millisecond)
			s.expectOnly(explain.BacklogGrowing, "grows by")
		})
	})
	t.Run("a handler snoozes every message", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			s := newScene(t, "plain")
			s.consume("worker", func(context.Context, *client.Message) error { return client.Snooze(time.Hour) })
			s.publishEvery(400 * time.Millisecond)
			s.expectOnly(explain.BacklogGrowing, "put off", "--state delayed")
		})
	})
	t.Run("an ordered key waits for a snooze", func(t *testing.T) {
		testkit.FakeTime(t, func(t *testing.T) {
			s := newScene(t, "ordered")
			first := s.Publish("work", client.Key("k"))
			s.consume("worker", func(context.Context, *client.Message) error { return client.Snooze(time.Hour) })
			s.expectOnly(explain.BacklogStanding, fmt.Sprint("next attempt of message ", first), "sluice queue resume ordered.q --key k")
		})
	})
}
