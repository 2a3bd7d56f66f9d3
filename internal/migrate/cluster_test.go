package migrate

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func queueTarget(name string) batch.Target {
	return batch.Target{Destination: jmsmodel.Destination{Name: name}}
}

// numbered is what ActiveMQ delivers of the messages from one number up to another.
func numbered(target batch.Target, from, to int) (items []*item) {
	for i := from; i < to; i++ {
		it := &item{Entry: batch.Entry{Message: jmsmodel.Message{
			ID: jmsmodel.MessageID{Connection: "ID:old", Sequence: int64(i)}, Destination: target.Destination,
			Form: jmsmodel.Text, Body: []byte(strconv.Itoa(i)), Persistent: true, Priority: 4,
		}}}
		it.Key = messageFingerprint(fmt.Sprint(target), &it.Entry)
		items = append(items, it)
	}
	return items
}

// begin is the cluster's side of a new process.
func begin(f clustertest.Fixture, api API) *cluster {
	c := &cluster{api: api, settled: map[fingerprint]bool{}}
	f.Must(c.load(f.Ctx))
	return c
}

func wantNumbers(f clustertest.Fixture, count int) {
	f.Helper()
	testkit.Equal(f, "the messages in "+f.Queue, f.Info().Ready, int64(count))
	for i, m := range f.Take(count) {
		testkit.Equal(f, "a message", string(m.Body), strconv.Itoa(i))
	}
}

// intercept is an API that does something else with the first batch.
type intercept struct {
	API
	first func(body []byte) error
}

func (i *intercept) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	if first := i.first; first != nil && method == http.MethodPost {
		i.first = nil
		return nil, first(body)
	}
	return i.API.Do(ctx, method, path, body)
}

func TestABatchThatWasNeverAckedIsNotStoredAgainAfterAnHourAndAFailover(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, target := clustertest.ThreeNodes(t), queueTarget("q")
		f.Must(begin(f, f.Client).commit(f.Ctx, target, numbered(target, 0, 10)))
		f.Cluster.Leader().Kill()
		f.Cluster.Leader()
		for _, n := range f.Cluster.Nodes() {
			n.Kill()
		}
		time.Sleep(time.Hour)
		f.Cluster.Restart()

		f = clustertest.New(t, f.Cluster)
		// The second run acks a part, and is killed too.
		c, again := begin(f, f.Client), numbered(target, 0, 15)
		f.Must(c.commit(f.Ctx, target, again[:4]))
		for _, it := range again[:4] {
			c.settle(it)
		}
		f.Must(c.commit(f.Ctx, target, again[4:12]))
		f.Must(begin(f, f.Client).commit(f.Ctx, target, numbered(target, 4, 15)))
		wantNumbers(f, 15)
	})
}

func TestABatchThatOutlivesItsProcessIsStoredOnce(t *testing.T) {
	for _, lands := range []string{"before its successor's", "after its successor's"} {
		t.Run(lands, func(t *testing.T) {
			testkit.FakeTime(t, func(t *testing.T) {
				f, target := clustertest.OneNode(t), queueTarget("q")
				var late []byte
				killed := begin(f, &intercept{f.Client, func(body []byte) error { late = body; return context.Canceled }})
				testkit.ErrorIs(t, killed.commit(f.Ctx, target, numbered(target, 0, 10)), context.Canceled)

				successor := begin(f, f.Client)
				if strings.HasPrefix(lands, "before") {
					_, err := f.Client.Do(f.Ctx, http.MethodPost, migrationPath, late)
					f.Must(err)
				}
				f.Must(successor.commit(f.Ctx, target, numbered(target, 0, 12)))
				_, err := f.Client.Do(f.Ctx, http.MethodPost, migrationPath, late)
				f.Refused(err, "in_use", "")
				wantNumbers(f, 12)
			})
		})
	}
}

func TestALostAnswerStoresNothingTwice(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, target := clustertest.OneNode(t), queueTarget("q")
		c := begin(f, &intercept{f.Client, func(body []byte) error {
			_, err := f.Client.Do(f.Ctx, http.MethodPost, migrationPath, body)
			f.Must(err)
			return &client.Error{Code: "outcome_unknown"}
		}})
		items := numbered(target, 0, 10)
		f.Must(c.commit(f.Ctx, target, items))
		wantNumbers(f, 10)

		for _, it := range items {
			c.settle(it)
		}
		f.Must(c.tidy(f.Ctx))
		testkit.Equal(t, "the checkpoint at the end", clustertest.Get[batch.Checkpoint](f, migrationPath).State, "[]")
	})
}

func TestAFullQueueTakesTheFirstMessagesThatFit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, target := clustertest.OneNode(t, sluicetest.Policy("queues: {q: {store_limit: 4KiB}}")), queueTarget("q")
		c, items, stored := begin(f, f.Client), numbered(target, 0, 100), 0
		for {
			n, err := c.store(f.Ctx, target, items[stored:])
			if stored += n; err != nil {
				f.Refused(err, "queue_full", "q")
				break
			}
		}
		if stored < 10 {
			t.Errorf("only %d were stored", stored)
		}
		wantNumbers(f, stored)
	})
}

func TestAMovedMessageIsNotRoutedAgain(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.Policy(`routes: {on: {from: "queue://q", to: ["queue://next"]}}`))
		c := begin(f, f.Client)
		subscription := func(name string) batch.Target {
			return batch.Target{Destination: jmsmodel.Destination{Kind: jmsmodel.Topic, Name: "VirtualTopic.news"}, ClientID: "app", Durable: name}
		}
		for _, target := range []batch.Target{queueTarget("next"), queueTarget("Consumer.a.VirtualTopic.news"), subscription("other")} {
			_, err := c.create(f.Ctx, target)
			f.Must(err)
		}
		for _, target := range []batch.Target{queueTarget("q"), subscription("own")} {
			f.Must(c.commit(f.Ctx, target, numbered(target, 0, 3)))
		}
		depths, err := c.depths(f.Ctx)
		f.Must(err)
		testkit.Equal(t, "the depths", fmt.Sprint(depths),
			"map[Consumer.a.VirtualTopic.news:0 app.other@VirtualTopic.news:0 app.own@VirtualTopic.news:3 next:0 q:3]")
	})
}

func TestAMovedDeadLetterCanBeRedriven(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, target := clustertest.OneNode(t), queueTarget("ActiveMQ.DLQ")
		items := numbered(target, 0, 2)
		for _, it := range items {
			it.Origin = jmsmodel.Destination{Name: "q"}
			it.Set("dlqDeliveryFailureCause", javaio.Text("poison"))
		}
		f.Must(begin(f, f.Client).commit(f.Ctx, target, items))
		for m, err := range f.Client.Peek(f.Ctx, "ActiveMQ.DLQ", client.Filter{}) {
			f.Must(err)
			testkit.Equal(t, "a dead letter", fmt.Sprint(m.Dead, " ", m.Origin, " ", m.Reason), "true q poison")
		}
		_, err := f.Client.Redrive(f.Ctx, "ActiveMQ.DLQ", client.Filter{All: true})
		f.Must(err)
		wantNumbers(f, 2)
	})
}

func TestOnlyThoseWhoRunTheClusterMayMigrate(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		_, err := f.Client.Do(f.Ctx, http.MethodPut, "/v1/users/root", []byte(`{"password": "root password", "rights": {"admin": [">"]}}`))
		f.Must(err)
		root := f.Dial(f.Cluster.Addr(), client.Credentials("root", "root password")).Client
		_, err = root.Do(f.Ctx, http.MethodPut, "/v1/users/shop", []byte(`{"password": "shop password", "rights": {"admin": ["q"]}}`))
		f.Must(err)

		shop, target := f.Dial(f.Cluster.Addr(), client.Credentials("shop", "shop password")).Client, queueTarget("q")
		c := &cluster{api: shop}
		f.Refused(c.commit(f.Ctx, target, numbered(target, 0, 1)), "permission_denied", "")
		_, err = shop.Do(f.Ctx, http.MethodGet, migrationPath, nil)
		f.Refused(err, "permission_denied", "")
		_, err = root.Do(f.Ctx, http.MethodPost, migrationPath, []byte("no batch"))
		f.Refused(err, "bad_request", "")
	})
}

func TestRepeatsLeftFollowFromTheTimeThatIsDue(t *testing.T) {
	const minute = 60_000
	j := job{first: 10 * minute, period: minute, repeat: 5}
	for due, want := range map[int64]int64{
		10*minute + 400: 5, 10*minute - 3000: 5, 12*minute + 900: 3, 12*minute - 3000: 3, 15*minute + 900: 0, 99 * minute: 0,
	} {
		testkit.Equal(t, fmt.Sprint("the repeats after ", due), j.repeatsLeft(due), want)
	}
}
