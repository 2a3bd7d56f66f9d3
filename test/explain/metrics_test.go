package explain

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func (s *scene) scrape() string {
	s.Helper()
	text, err := s.Client.Do(s.Ctx, http.MethodGet, "/metrics", nil)
	s.Must(err)
	return string(text)
}

func (s *scene) metric(series string) float64 {
	s.Helper()
	_, rest, found := strings.Cut(s.scrape(), "\n"+series+" ")
	if !found {
		s.Fatalf("there is no %s", series)
	}
	line, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(line, 64)
	s.Must(err)
	return value
}

func (s *scene) expectOldest(want time.Duration) {
	s.Helper()
	if got := s.metric(`sluice_queue_oldest_message_seconds{queue="` + s.Queue + `"}`); got < want.Seconds()-0.5 || got > want.Seconds()+0.5 {
		s.Fatalf("the oldest message is %vs old, want %v", got, want)
	}
}

func TestTheOldestMessageIsFoundAmongKeysAndPrioritiesAndWhileItIsLeased(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneIn(clustertest.OneNode(t), "plain")
		s.Publish("oldest", client.Key("zzz"), client.Priority(0))
		time.Sleep(10 * time.Second)
		s.publishForEach(1000)
		s.publish(5, client.Key("zzz"), client.Priority(9))
		s.expectOldest(10 * time.Second)
		time.Sleep(5 * time.Second)
		s.expectOldest(15 * time.Second)

		s.consume("worker", taking(10*time.Second), client.Concurrency(1006))
		began := time.Now()
		s.AwaitHolding(clustertest.Holding{Unacked: 1006})
		s.expectOldest(15*time.Second + time.Since(began))
		s.AwaitHolding(clustertest.Holding{})
		s.expectOldest(0)
	})
}

func TestAnOldMessageInASmallQueueHasASeriesAmongManyFullerOnes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneIn(clustertest.OneNode(t), "small")
		s.Publish("forgotten")
		time.Sleep(10 * time.Second)
		s.PublishEach(1200, func(i int) *client.Confirm { return s.On(fmt.Sprint("q", i%600)).Begin(nil) })
		s.expectOldest(10 * time.Second)
		testkit.Equal(t, "the series", strings.Count(s.scrape(), "\nsluice_queue_oldest_message_seconds{"), 500)
	})
}

func TestWaitingAndHandlingTimesAreToldApart(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneIn(clustertest.OneNode(t), "plain")
		s.publish(4)
		time.Sleep(10 * time.Second)
		s.consume("worker", taking(2*time.Second), client.Concurrency(4))
		s.AwaitHolding(clustertest.Holding{})
		for series, want := range map[string]float64{
			`waiting_seconds_bucket{queue="plain.q",le="5"}`: 0, `waiting_seconds_bucket{queue="plain.q",le="15"}`: 4,
			`handling_seconds_bucket{queue="plain.q",le="1"}`: 0, `handling_seconds_bucket{queue="plain.q",le="5"}`: 4,
			`handling_seconds_count{queue="plain.q"}`: 4,
		} {
			testkit.Equal(t, series, s.metric("sluice_node_"+series), want)
		}
	})
}

func TestQueuesBeyondTheFirstShareOneHistogram(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := sceneIn(clustertest.OneNode(t), "plain")
		s.PublishEach(230, func(i int) *client.Confirm { return s.On(fmt.Sprint("q.", i)).Begin(nil) })
		s.On("q.>").Consume(clustertest.Ack)
		testkit.AwaitEqual(t, "the shared count", 30, func() float64 { return s.metric(`sluice_node_handling_seconds_count{queue=""}`) })
		testkit.Equal(t, "the histograms", strings.Count(s.scrape(), "\nsluice_node_handling_seconds_count{"), 201)
	})
}
