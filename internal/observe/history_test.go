package observe

import (
	"fmt"
	"math"
	"testing"
	"time"
)

func near(got, want float64) bool { return math.Abs(got-want) <= want/1000 }

func TestHistoryKeepsAnHourWhileItsCountersAndItsClockWrap(t *testing.T) {
	h := newHistory()
	const perSecond = 500_000
	start := math.MaxUint32*time.Millisecond - 150*time.Minute
	for second := range int64(3 * 60 * 60) {
		h.record(start+time.Duration(second)*time.Second, []namedReading{
			{"busy", reading{in: second * perSecond, out: second * 10, depth: second}}, {"idle", reading{in: 7, depth: 7}},
		}, nil)
	}
	for _, request := range []string{"", queueHistory + "busy"} {
		trend := trendOf([]curve{h.curve(request)}, false)
		if trend.Step != 30 || len(trend.In) != 120 {
			t.Fatalf("%d steps of %v, want an hour", len(trend.In), trend.Step)
		}
		for i := range trend.In {
			if !near(trend.In[i], perSecond) || !near(trend.Out[i], 10) || !near(trend.Depth[i], float64(2*60*60+30*(i+1))) {
				t.Fatalf("%q at step %d: %v in, %v out, depth %v", request, i, trend.In[i], trend.Out[i], trend.Depth[i])
			}
		}
	}
	if idle := h.queues["idle"].series; len(idle) != 2 || idle.span() != time.Hour {
		t.Errorf("an idle queue has %d points over %v", len(idle), idle.span())
	}
}

func TestTenThousandBusyQueuesShareThePointBudget(t *testing.T) {
	h, queues := newHistory(), make([]namedReading, 10_000)
	for i := range queues {
		queues[i].name = fmt.Sprint(i)
	}
	for round := range 400 {
		for i := range queues {
			queues[i].in++
		}
		count := len(queues)
		if round < 300 {
			count = 10 // these first grow as long as a series may be
		}
		h.record(time.Duration(round+1)*time.Minute, queues[:count], nil)
	}
	var points int
	for name, track := range h.queues {
		if points += cap(track.series); track.series.span() < time.Hour {
			t.Fatalf("queue %s remembers only %v", name, track.series.span())
		}
	}
	if points > pointBudget {
		t.Errorf("%d points, over the budget of %d", points, pointBudget)
	}
	if h.record(401*time.Minute, queues[:1], nil); len(h.queues) != 1 {
		t.Errorf("%d tracks are left of one queue", len(h.queues))
	}
}

func TestAQueueMadeAnewStartsFromNothing(t *testing.T) {
	h := newHistory()
	for second, published := range []int64{1000, 1010, 4} {
		h.record(time.Duration(second+1)*time.Second, []namedReading{{"jobs", reading{in: published}}}, nil)
	}
	if flow := h.flow("jobs", reading{in: 6}); flow.Published != 6 || h.total.latest.in != 14 {
		t.Errorf("%d published lately and %d in all, want 6 and 14", flow.Published, h.total.latest.in)
	}
}

func BenchmarkSampleOfTenThousandQueues(b *testing.B) {
	h, queues := newHistory(), make([]namedReading, 10_000)
	for i := range queues {
		queues[i].name = fmt.Sprint("queue.", i)
	}
	for now := time.Second; b.Loop(); now += time.Second {
		for i := range queues {
			queues[i].in++
		}
		h.record(now, queues, nil)
	}
}
