package messages

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

var backlog = flag.Int("backlog", 1_000_000, "how many messages BenchmarkFind looks among")

// BenchmarkFind asks a node with a real disk for one message of a backlog, in each shape that the backlog can have.
func BenchmarkFind(b *testing.B) {
	n := *backlog
	for _, shape := range []struct {
		name  string
		keys  int
		delay time.Duration
	}{{"one-lane", 1, 0}, {"2000-keys", 2000, 0}, {"a-key-each", n, 0}, {"delayed", 2000, time.Hour}} {
		b.Run(shape.name, func(b *testing.B) {
			c := sluicetest.New(b, sluicetest.Nodes(1)).Dial()
			body := make([]byte, 200)
			for i := range n {
				key := strconv.Itoa(i % shape.keys)
				if i == n-2 {
					key = "rare"
				}
				_, err := c.PublishAsync(b.Context(), "q", body, client.Key(key), client.Delay(shape.delay), client.Header("n", strconv.Itoa(i)))
				testkit.Must(b, err)
			}
			testkit.Must(b, c.Flush(b.Context()))
			for _, ask := range [][2]string{
				{"id", fmt.Sprint("/v1/queues/q/messages?id=", n/2)}, {"show", fmt.Sprint("/v1/messages/", n/3)},
				{"key", "/v1/queues/q/messages?key=rare"}, {"selector", fmt.Sprint("/v1/queues/q/messages?where=n%3D", n-1)},
			} {
				b.Run(ask[0], func(b *testing.B) {
					for b.Loop() {
						var found []admin.PeekedMessage
						answer, err := c.Do(b.Context(), http.MethodGet, ask[1], nil)
						testkit.Must(b, errors.Join(err, json.Unmarshal(answer, &found)))
						testkit.Equal(b, "found", len(found), 1)
					}
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms")
				})
			}
			b.Run("purge-half", func(b *testing.B) {
				_, err := c.Do(b.Context(), http.MethodDelete, fmt.Sprint("/v1/queues/q/messages?where=n%3E", n/2), nil)
				testkit.Must(b, err)
			})
		})
	}
}
