package broker

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/queue"
)

func TestManyStarvedConsumersTogetherHoldABoundedNumberOfLeases(t *testing.T) {
	for _, consumers := range []int{1, 100, 10_000} {
		p := newPace(&Subscription{Paced: true, Idle: 1}, queuePrefetch, queue.Plain, 0)
		for range 20 {
			p.progressed(max(p.ahead, 1), 0, true, 0, time.Second)
			p.share(consumers)
		}
		window := p.creditFor(0, 0).Messages
		if consumers == 1 && window != queuePrefetch || window*consumers > nodeAhead+2*consumers {
			t.Errorf("each of %d consumers may hold %d", consumers, window)
		}
	}
}
