package explain

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestNoConsumers(t *testing.T) {
	s := sceneIn(clustertest.OnSockets(t), "plain")
	s.publish(12)
	s.expectOnly(explain.NoConsumers, "12 messages ready", "sluice consume "+s.Queue)
}

func TestDeadLettersAreToBeRedriven(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "fragile")
		s.publish(1)
		s.consume("worker", func(context.Context, *client.Message) error { return errors.New("no") })
		dead := *s
		dead.Queue += ".dead"
		dead.expectOnly(explain.NoConsumers, "sluice queue redrive "+dead.Queue)
	})
}

func TestMessagesThatNoSelectorMatchesHaveNoConsumer(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(3)
		s.subscribeByStomp("selector:colour = 'red'\n")
		s.expectOnly(explain.NoConsumers, "idle behind a selector", "3 messages ready")
	})
}

func TestPaused(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.consume("worker", taking(0))
		_, err := s.Client.Do(s.Context(), http.MethodPost, "/v1/queues/"+s.Queue+"/pause", nil)
		s.Must(err)
		s.publish(3)
		s.expectOnly(explain.Paused, "3 messages ready", "sluice queue resume "+s.Queue)
	})
}

func TestTooFewConsumersAndHowManyWouldDo(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.consume("worker", taking(200*time.Millisecond))
		s.publishEvery(25 * time.Millisecond)
		report := s.expectOnly(explain.TooFewConsumers, "1 consumer with 1 worker")
		// One finishes at most 5 a second.
		if needed := report.Findings[0].ConsumersNeeded; float64(5*needed) < report.In || report.FullIn == nil {
			t.Errorf("%d consumers for %v a second, and full in %v", needed, report.In, report.FullIn)
		}
	})
}

func TestSerializedHandler(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(5000)
		lock := make(chan struct{}, 1) // fake time would stand still behind a mutex
		s.consume("worker", func(ctx context.Context, _ *client.Message) error {
			lock <- struct{}{}
			defer func() { <-lock }()
			return testkit.Sleep(ctx, 20*time.Millisecond)
		}, client.Concurrency(100))
		s.expectOnly(explain.SerializedHandler, `"worker"`, "100 handlers")
	})
}

// Staggered parallel workers finish as evenly as serialized ones do.
func TestParallelHandlersAreNotTakenForSerializedOnes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(10_000)
		s.consume("worker", func(ctx context.Context, m *client.Message) error {
			return testkit.Sleep(ctx, 500*time.Millisecond+time.Duration(rand.New(rand.NewPCG(m.ID, 0)).Int64N(int64(time.Second))))
		}, client.Concurrency(100))
		s.await("a few rounds done", func(r explain.Report) bool {
			if len(r.Findings) > 0 && r.Findings[0].Cause == explain.SerializedHandler {
				t.Fatalf("%+v", r)
			}
			return r.Ready < 9600
		})
		s.expectOnly(explain.TooFewConsumers)
	})
}

// A STOMP client cannot be asked to give back what it has not started.
func TestPrefetchHoarding(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		const backlog = 200
		s.publish(backlog)
		conn := s.subscribeByStomp("")
		var acks []string
		for frames, ackHeader := bufio.NewReader(conn), regexp.MustCompile(`\nack:(.*)`); len(acks) < backlog; {
			frame, err := frames.ReadString(0)
			s.Must(err)
			if match := ackHeader.FindStringSubmatch(frame); match != nil {
				acks = append(acks, match[1])
			}
		}
		s.background(func(ctx context.Context) {
			for i := 0; i < backlog && testkit.Sleep(ctx, 500*time.Millisecond) == nil; i++ {
				fmt.Fprintf(conn, "ACK\nid:%s\n\n\x00", acks[i])
			}
		})
		s.consume("idler", taking(0), client.Concurrency(4))
		s.expectOnly(explain.PrefetchHoarding, "on n2", "4 idle workers", "--prefetch 1")
	})
}

func TestStuckConsumer(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(20)
		var handled atomic.Int64
		s.consume("frozen", func(ctx context.Context, _ *client.Message) error {
			if handled.Add(1) <= 5 {
				return nil
			}
			return testkit.Sleep(ctx, time.Hour)
		})
		s.expectOnly(explain.StuckConsumer, `"frozen"`, "on n2", "sluice connection close n2:")
	})
}

func TestFailingHandlers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(20)
		s.consume("worker", func(context.Context, *client.Message) error { return errors.New("smtp:\nrefused") })
		s.expect(explain.FailingHandlers, "(100%)", `"smtp:\nrefused"`)
	})
}

func TestDeliveryQuota(t *testing.T) {
	t.Parallel()
	for kind, fragments := range map[string][]string{
		"metered":   {`"trickle" allows 2/s`, "sluice quota set trickle --rate 4/s"},
		"merchants": {`"merchant" allows 2/s for key "big-shop"`},
		"pooled":    {`"database" allows 1 at once`, "sluice quota set database --limit 2"},
	} {
		t.Run(kind, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := newScene(t, kind)
				s.publish(500, client.Key("big-shop"))
				s.consume("worker", taking(200*time.Millisecond), client.Concurrency(4))
				s.expect(explain.DeliveryQuota, fragments...)
			})
		})
	}
}

func TestBreakerOpen(t *testing.T) {
	t.Parallel()
	for kind, subject := range map[string]string{"guarded": "The queue's breaker is open", "guardedkeys": `key "down" is open`} {
		t.Run(kind, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := newScene(t, kind)
				s.publish(100, client.Key("down"))
				s.consume("worker", func(context.Context, *client.Message) error { return errors.New("502") }, client.Prefetch(0))
				s.expect(explain.BreakerOpen, subject, `"502"`)
			})
		})
	}
}

func TestHotKeyInAnOrderedQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "ordered")
		s.publish(2000, client.Key("whale"))
		s.publish(5, client.Key("minnow"))
		s.consume("worker", taking(50*time.Millisecond), client.Concurrency(20))
		s.expectOnly(explain.HotKey, `Key "whale"`, "of 20 workers are idle", "--ordered=false")
	})
}

func TestHotKeyAmongAThousandOthers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		for i := range 1000 {
			_, err := s.Client.PublishAsync(s.Context(), s.Queue, nil, client.Key(fmt.Sprint("minnow", i)))
			s.Must(err)
		}
		s.publish(5000, client.Key("whale"))
		s.consume("worker", taking(100*time.Millisecond))
		s.expect(explain.HotKey, `Key "whale" has 5,000`, "--key-limit")
	})
}

func TestProducersBlockedAndByWhichLimit(t *testing.T) {
	t.Parallel()
	for kind, fragments := range map[string][]string{
		"small":    {"1 producer blocked", "store_limit", "--store-limit 2KiB"},
		"rationed": {"1 producer blocked", `quota "scarce"`, "sluice quota set scarce --rate 2/h"},
	} {
		t.Run(kind, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := newScene(t, kind)
				s.background(func(ctx context.Context) {
					for ctx.Err() == nil {
						_, _ = s.Client.Publish(ctx, s.Queue, make([]byte, 200), client.Key(s.Queue)) // blocks until the test ends
					}
				})
				if blocked := s.expect(explain.ProducersBlocked, fragments...).Blocked[0]; blocked.Name != "producer" || blocked.Node != "n1" {
					t.Errorf("blocked: %+v", blocked)
				}
			})
		})
	}
}

func TestProducersThatAreRefusedCountAsBlocked(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "small")
		s.background(func(ctx context.Context) {
			for testkit.Sleep(ctx, 100*time.Millisecond) == nil {
				_, _ = s.Client.Publish(ctx, s.Queue, make([]byte, 600), client.FailWhenFull()) // all but the first are refused
			}
		})
		s.expect(explain.ProducersBlocked, "refused in", "store_limit")
	})
}

func TestAScheduleThatCannotPublishIsABlockedProducer(t *testing.T) {
	for queue, says := range map[string]string{
		"small": "--store-limit 2KiB", "rationed": "sluice quota set scarce",
		"keyed": "sluice queue peek keyed.q --key k", "capped": "sluice queue peek capped.q --key k",
	} {
		t.Run(queue, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				s := newScene(t, queue)
				s.Set(`queues: {"keyed.>": {key_limit: 1KiB}, "capped.>": {key_limit: 1KiB, store_limit: 1MiB}}`)
				s.Set(fmt.Sprintf(`schedules: {tick: {every: 1s, queue: %s, key: k, body: %s}}`, s.Queue, strings.Repeat("x", 500)))
				s.expect(explain.ProducersBlocked, `schedule "tick" cannot publish`, says)
			})
		})
	}
}

func TestAFullStoreExplainsAQueueThatCannotComeIntoBeing(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t, sluicetest.Policy(`usage: {store: 1KiB}`))
		sceneIn(f, "other").publish(14)
		s := sceneIn(f, "plain")
		s.background(func(ctx context.Context) { _, _ = s.Client.Publish(ctx, s.Queue, make([]byte, 500)) })
		s.expectOnly(explain.ProducersBlocked, "the store limit is reached", "sluice usage set --store 2KiB")
	})
}

func TestNoQuorum(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.publish(3)
		s.expect(explain.NoConsumers)
		s.Cluster.Nodes()[0].Kill()
		s.Cluster.Nodes()[1].Kill()
		if report := s.expectOnly(explain.NoQuorum, "2 of its 3 voters", "no answer from n1, n2"); report.Ready != 3 {
			t.Errorf("%d ready, want 3", report.Ready)
		}
	})
}

func TestPublishesThatTheMetadataHasNoRoomFor(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "plain")
		s.Set(`usage: {metadata: 64KiB}`)
		s.consume("worker", taking(0))
		for i := range 100 {
			_, _ = s.Client.Publish(s.Ctx, s.Queue, nil, client.DedupID(fmt.Sprintf("%01000d", i))) // the finding counts the refusals
		}
		report := s.expectOnly(explain.ProducersBlocked, "refused", "new dedup ids", "sluice usage set --metadata 128KiB")
		if m := report.Metadata; report.Findings[0].Limit != "metadata" || m.Limit != 64<<10 || m.Used < m.Limit/2 {
			t.Errorf("the limit is %q, and the meter %+v", report.Findings[0].Limit, m)
		}
	})
}

func TestDeliveriesWhoseKeysTheMetadataHasNoRoomToCount(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newScene(t, "merchants")
		s.Set(`usage: {metadata: 64KiB}`)
		for i := range 400 {
			_, _ = s.Client.TryAcquire(s.Ctx, "scarce", 1, client.QuotaKey(fmt.Sprint(i))) // the last are refused
		}
		s.publish(1, client.Key("a new merchant"))
		s.consume("worker", taking(0))
		time.Sleep(2 * time.Second)
		s.expectOnly(explain.MetadataFull, `"a new merchant"`, "new keys of quotas", "sluice usage set --metadata 128KiB")
		s.Set(`usage: {metadata: 128KiB}`)
		s.AwaitHolding(clustertest.Holding{})
	})
}
