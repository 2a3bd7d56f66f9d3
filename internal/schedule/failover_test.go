package schedule_test

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestEachOccurrenceIsPublishedOnceAcrossFailoversAndRestarts(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Set(`{queues: {q: {key_header: shop}}, schedules: {tick: {every: 1s, queue: q, body: tock, priority: 7, headers: {shop: a}}}}`)
		began := time.Now()
		for range 3 {
			time.Sleep(2 * time.Second) // to the moment of an occurrence
			leader := f.Cluster.Leader()
			leader.Kill()
			time.Sleep(4 * time.Second)
			leader.Restart()
		}
		f.Cluster.Restart()

		var last time.Time
		for i, m := range f.Take(int(time.Since(began)/time.Second) + 3) {
			at, err := time.Parse(time.RFC3339, m.Headers[policy.ScheduledAtHeader])
			f.Must(err)
			if i > 0 && at.Sub(last) != time.Second || m.Published.Before(at) {
				t.Fatalf("the occurrence of %s follows that of %s, and was published at %s", at, last, m.Published)
			}
			if m.Headers[policy.ScheduleHeader] != "tick" || string(m.Body) != "tock" || m.Key != "a" || m.Priority != 7 {
				t.Fatalf("got %+v", m)
			}
			last = at
		}
	})
}
