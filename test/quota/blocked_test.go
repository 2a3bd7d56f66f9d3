package quota

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func (f *fixture) expectBlockedFor(key string, err error, atLeast, atMost time.Duration) {
	f.Helper()
	if retry := f.refusal(err, client.ErrQuotaExceeded, "shop"); retry < atLeast || retry > atMost || !strings.Contains(err.Error(), strconv.Quote(key)) {
		f.Errorf("got %q with a retry in %v; want the key %q, and %v to %v", err, retry, key, atLeast, atMost)
	}
}

func TestABlockedKeyHoldsUpNoOtherOnItsClient(t *testing.T) {
	t.Parallel()
	for name, keyed := range map[string]func(string) client.PublishOption{
		"key":        client.Key,
		"key_header": func(key string) client.PublishOption { return client.Header("merchant", key) },
	} {
		t.Run(name, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f := setUp(t, `{queues: {jobs: {publish_quota: [shop], key_header: merchant}}, quotas: {shop: {rate: 2/m, per: key}}}`)
				jobs, began := f.On("jobs"), time.Now()
				var third *client.Confirm
				for range 3 {
					third = jobs.Begin(nil, keyed("A"))
				}
				jobs.Confirmed(jobs.Begin(nil, keyed("B")))
				if _, err := f.Client.Publish(f.Ctx, "jobs", nil, keyed("C"), client.FailWhenFull()); err != nil || time.Since(began) > time.Second {
					t.Fatalf("the other keys took %v: %v", time.Since(began), err)
				}

				ctx, cancel := context.WithTimeout(f.Ctx, 10*time.Second)
				defer cancel()
				_, err := f.Client.Publish(ctx, "jobs", nil, keyed("A"))
				f.expectBlockedFor("A", err, 50*time.Second, 56*time.Second)
				_, err = f.Client.Publish(f.Ctx, "jobs", nil, keyed("A"), client.FullTimeout(5*time.Second))
				f.expectBlockedFor("A", err, 44*time.Second, 80*time.Second)

				jobs.Confirmed(third)
				f.notBefore(began, 30*time.Second, "the third of A")
			})
		})
	}
}

func TestAKeyThatFillsItsWindowLeavesTheOthersTheirs(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `{queues: {jobs: {publish_quota: [shop]}}, quotas: {shop: {rate: 2/h, per: key, overrides: {B: {rate: unlimited}}}}}`)
		ctx, stop := context.WithCancel(f.Ctx)
		var flood sync.WaitGroup
		defer flood.Wait()
		defer stop()
		var accepted atomic.Int64
		flood.Go(func() {
			for _, err := f.Client.PublishAsync(ctx, "jobs", make([]byte, 4096), client.Key("A")); err == nil; {
				accepted.Add(1)
				_, err = f.Client.PublishAsync(ctx, "jobs", make([]byte, 4096), client.Key("A"))
			}
		})
		time.Sleep(time.Second)
		for range 100 {
			f.On("jobs").Publish("", client.Key("B"))
		}
		if held := accepted.Load(); held > 1000 {
			t.Errorf("the client holds %d publishes of the blocked key", held)
		}
		stop()
		f.set(`quotas: {shop: {rate: 2/h, per: key, overrides: {A: {rate: unlimited}}}}`)
	})
}

func TestKeysThatAreBlockedInTurnKeepTheirOrderThroughFailovers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const keys, each = 30, 40
		f := setUp(t, `{queues: {jobs: {publish_quota: [shop]}}, quotas: {shop: {rate: 10/s, burst: 3, per: key, overrides: {k0: {rate: 4/s}}}}}`)
		jobs, random := f.On("jobs"), rand.New(rand.NewPCG(1, 2))
		var confirms []*client.Confirm
		var next [keys]int
		for len(confirms) < keys*each {
			key := random.IntN(keys)
			if next[key] == each {
				continue
			}
			confirms = append(confirms, jobs.Begin(fmt.Append(nil, next[key]), client.Key(fmt.Sprint("k", key))))
			if next[key]++; len(confirms)%150 == 0 {
				node := f.Cluster.Nodes()[len(confirms)/150%3]
				node.Kill()
				node.Restart()
			}
		}
		for _, confirm := range confirms {
			jobs.Confirmed(confirm)
		}
		seen := map[string]int{}
		for _, m := range jobs.Take(keys*each, client.Concurrency(1)) {
			if want := fmt.Sprint(seen[m.Key]); string(m.Body) != want {
				t.Fatalf("%s has %s where %s belongs", m.Key, m.Body, want)
			}
			seen[m.Key]++
		}
		if stored := f.queue("jobs").Published; stored != keys*each {
			t.Errorf("%d are stored", stored)
		}
	})
}

func TestThousandsOfBlockedKeysWaitSideBySide(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		keys := clustertest.Size(500, 3000, 8000)
		f := setUp(t, `{queues: {jobs: {publish_quota: [shop]}}, quotas: {shop: {rate: 1/5s, per: key}}}`)
		jobs, began := f.On("jobs"), time.Now()
		jobs.PublishEach(2*keys, func(i int) *client.Confirm { return jobs.Begin(nil, client.Key(fmt.Sprint(i/2))) })
		if stored := f.queue("jobs").Published; stored != int64(2*keys) || time.Since(began) > 15*time.Second {
			t.Errorf("%d are stored after %v", stored, time.Since(began))
		}
	})
}
