package messages

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestOneFilterChoosesInEveryState(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Publish("held", client.Key("a"), client.Header("region", "eu"))
		testkit.Receive(f, f.Inbox(client.ManualAck(), client.Prefetch(0)))
		f.Manage(http.MethodPost, "/pause")
		f.Publish("a1", client.Key("a"), client.Header("region", "eu"), client.Header("amount", "250"))
		b1 := f.Publish("b1", client.Key("b"), client.Header("region", "us"), client.Header("amount", "30"))
		later := f.Publish("later", client.Key("a"), client.Delay(time.Hour))
		f.Publish("plain", client.Header("content-type", "json"))

		f.expect("plain a1 b1 later held")
		f.expect("a1 later held", "key", "a")
		f.expect("b1", "id", id(b1))
		f.expect("later", "id", "ID:sluice:0:0:"+id(later))
		f.expect("", "id", id(b1), "key", "a")
		f.expect("", "id", "999")
		f.expect("held", "state", "unacked")
		f.expect("a1 held", "where", "region = 'eu'")
		f.expect("a1", "where", "amount > 100")
		f.expect("plain", "where", `"content-type" = 'json'`)
		f.expect("plain", "where", "JMSXGroupID IS NULL")

		f.change(counts{done: 1}, "purge", "id", id(later))
		f.change(counts{done: 1, held: 1}, "purge", "where", "region = 'eu'")
		f.change(counts{done: 1}, "purge", "limit", "1")
		f.expect("b1 held")
		f.change(counts{done: 1, held: 1}, "purge")
	})
}

func TestABadFilterChangesNothing(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Publish("safe", client.Key("a"))
		for _, c := range [][]string{
			{"purge", "where", "region = = 'eu'", "10"}, {"purge", "key", "", "empty"}, {"purge", "where", " ", "empty"},
			{"purge", "id", "abc", "no message id"}, {"purge", "id", "0", "no message id"}, {"purge", "state", "dead", "no state"},
			{"purge", "limit", "0", "whole number"}, {"purge", "kye", "a", "unknown parameter"}, {"purge", "since", "1h", "acked"},
			{"purge", "where", "content-type IS NULL", "double quotes"},
			{"purge", "where", `region <> "eu"`, "single quotes"}, {"purge", "origin", "a.>", "pattern"}, {"move", "key", "a", "`to`"}, {"move", "to", "q", "already"}, {"move", "to", "a b", "a b"},
			{"move", "to", "s@t", "only its consumer"}, {"redrive", "state", "acked", "replay"}, {"replay", "key", "a", "keep_acked"},
		} {
			_, err := f.try(c[0], c[1], c[2])
			if !errors.Is(err, client.ErrBadRequest) || !strings.Contains(err.Error(), c[3]) {
				f.Errorf("%s with %s=%q: got %v, want a refusal that says %q", c[0], c[1], c[2], err, c[3])
			}
		}
		for _, route := range []string{"DELETE /messages", "DELETE ", "POST /redrive", "POST /pause", "POST /move?to=r"} {
			method, path, _ := strings.Cut(route, " ")
			_, err := f.Client.Do(f.Ctx, method, "/v1/queues/q"+path, []byte("key=b"))
			testkit.ErrorIs(f, err, client.ErrBadRequest)
		}
		f.expect("safe")
	})
}

func TestPagesReachEveryMessageOnce(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		const n = 3000
		f.PublishEach(n, func(i int) *client.Confirm {
			return f.Begin(nil, client.Key(strconv.Itoa(i%7)), client.Priority(i%3), client.Delay(time.Duration(i%5/4)*time.Hour), client.Header("n", strconv.Itoa(i)))
		})
		f.Consume(f.Stall, client.Concurrency(300), client.Prefetch(0))
		f.AwaitHolding(clustertest.Holding{Ready: n*4/5 - 300, Delayed: n / 5, Unacked: 300})
		for _, c := range []struct {
			want  int
			query []string
		}{{n, nil}, {429, []string{"key", "1"}}, {1000, []string{"where", "n < 1000"}}} {
			seen, met := map[uint64]bool{}, 0
			for link := f.path("/messages", append(c.query, "limit", "77")...); link != ""; {
				response, err := f.Cluster.HTTPClient().Get(f.Cluster.URL() + link)
				f.Must(err)
				var page []admin.PeekedMessage
				f.Must(errors.Join(json.NewDecoder(response.Body).Decode(&page), response.Body.Close()))
				for _, m := range page {
					seen[m.ID], met = true, met+1
				}
				link = strings.TrimSuffix(strings.TrimPrefix(response.Header.Get("Link"), "<"), `>; rel="next"`)
			}
			if len(seen) != c.want || met != c.want {
				f.Errorf("the pages of %v have %d messages, %d of them different; want %d", c.query, met, len(seen), c.want)
			}
		}
	})
}

func TestShowSaysWhereAMessageIsAndWhy(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.Configure(`ordered: true, max_attempts: 2, backoff: 1m, keep_acked: 1h`)
		first, second := f.Publish("first", client.Key("k")), f.Publish("second", client.Key("k"))
		testkit.Equal(f, "with no consumer", f.where(first), "q ready no_consumers")

		inbox := f.Dial(f.Cluster.Addr(), client.Name("mailer")).Inbox(client.ManualAck())
		m := testkit.Receive(f, inbox)
		testkit.Equal(f, "once leased", f.where(first)+", "+f.where(second), "q unacked held, q ready ordered")
		if holder := f.show(first)[0].Holder; !strings.Contains(holder, "mailer") {
			f.Errorf("the holder is %q", holder)
		}

		f.Confirmed(m.Nack(errors.New("503")))
		testkit.Equal(f, "after a failure", f.where(first), "q ready key_postponed")
		shown := f.show(first)[0]
		testkit.Equal(f, "its attempts and reason", fmt.Sprint(shown.Attempts, " ", shown.Reason), "1 503")

		time.Sleep(time.Minute)
		f.Confirmed(testkit.Receive(f, inbox).Nack(errors.New("500")))
		testkit.Equal(f, "after the last", f.where(first), "q.dead ready dead")
		f.Confirmed(testkit.Receive(f, inbox).Ack())
		testkit.Equal(f, "after its ack", f.where(second), "q acked")

		f.on("q.dead").Purge()
		_, err := f.Client.Do(f.Ctx, http.MethodGet, "/v1/messages/"+id(first), nil)
		testkit.ErrorIs(f, err, client.ErrNotFound)
	})
}

func TestASlipInANameIsExplained(t *testing.T) {
	onFakeTime(t, func(f fixture) {
		f.on("prices").Consume(clustertest.Ack, client.Topic(), client.Durable("shop"))
		time.Sleep(time.Second)
		for name, says := range map[string]string{"prices": `it is a topic, whose messages are in its subscriptions. Did you mean "shop@prices"?`, "": "empty"} {
			result, err := f.Client.Purge(f.Ctx, name, client.Filter{Key: "k"})
			if err == nil || !strings.Contains(err.Error(), says) || result.Operation != "" {
				f.Errorf("purging %q gave %+v: %v", name, result, err)
			}
		}
	})
}
