//go:build unix

package fsm_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

func (s *scale) purge(name destination.Name, chosen func(*queue.Held) bool) {
	s.run(&fsm.StartOperation{Name: fmt.Sprint(s.View().Applied().Index), Queue: name})
	o, _ := s.View().Operation(s.View().RunningOperations()[0])
	var targets []queue.Position
	for _, held := range s.walk(name) {
		if chosen(&held) {
			targets = append(targets, held.Position())
		}
	}
	for some := range slices.Chunk(targets, fsm.MaxTargets) {
		s.run(&fsm.AdvanceOperation{Name: o.Name, Number: o.Number, Targets: some})
	}
	s.run(&fsm.AdvanceOperation{Name: o.Name, Number: o.Number, Last: true})
}

func TestPurgedRunsLeaveNoPagesForADeliveryToCross(t *testing.T) {
	s := scaleOn(t, newReplica(t), testkit.Size(40_000, 200_000))
	s.each(s.n, func(int) fsm.Command { return publishOne(message.Message{To: "q"}) })
	stays := func(id uint64) bool { return id%uint64(s.n/4) < 70 }
	s.purge("q", func(h *queue.Held) bool { return !stays(h.Ref.ID) && h.Ref.ID%2 == 0 })
	s.restore()
	s.purge("q", func(h *queue.Held) bool { return !stays(h.Ref.ID) })
	if pages := takeStock(s.replica)[store.RefPages].records; pages > 200 {
		t.Errorf("%d pages are left for %d messages", pages, s.queue("q").Ready())
	}

	var want, got []uint64
	for id := uint64(1); id <= uint64(s.n); id++ {
		if stays(id) {
			want = append(want, id)
		}
	}
	// A consumer that leaves puts them back among the gaps.
	s.run(&fsm.Subscribe{Consumer: 1, Queue: "q", Credit: credit(200)})
	s.run(&fsm.Detach{Consumer: 1})
	testkit.Must(t, everyMessageIsFound(s.replica))
	s.leased = nil
	s.run(&fsm.Subscribe{Consumer: 2, Queue: "q", Credit: credit(1000)})
	for _, d := range s.leased {
		got = append(got, d.Ref.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("delivered %v, want %v", got, want)
	}
	testkit.Must(t, metersAreTrue(s.replica))
}

func TestMessagesThatExpireInOrderNeedNoTimersOfTheirOwn(t *testing.T) {
	s := scaleOn(t, newReplica(t), 2000)
	s.each(s.n, func(int) fsm.Command { return publishOne(message.Message{To: "q", TTL: time.Hour}) })
	stocks := takeStock(s.replica)
	testkit.Equal(t, "timers", stocks[store.Timers].records, 1)
	testkit.Equal(t, "locators", stocks[store.Locators].records, 0)
}

func TestVacantQueuesMakeWayForNewOnes(t *testing.T) {
	testkit.Long(t, "it makes 50,000 queues")
	s := scaleOn(t, newReplica(t), 50_000-6)
	s.run(setPolicy(t, `queues: {own: {ordered: true}, "kept.*": {keep_acked: 1h}}`))
	const keeper = 1 << 22
	s.run(publishOne(message.Message{To: "kept.a"}), &fsm.Subscribe{Consumer: keeper, Queue: "kept.a", Credit: queue.Credit{Messages: 1, Bytes: 1 << 20}})
	s.run(&fsm.Settle{Consumer: keeper, Tags: []uint64{1}})
	for i, name := range []destination.Name{"own", "paused", "Consumer.a.VirtualTopic.t", "read"} {
		s.run(&fsm.Subscribe{Consumer: uint64(1<<20 + i), Queue: name})
		if name != "read" {
			s.run(&fsm.Detach{Consumer: uint64(1<<20 + i)})
		}
	}
	s.run(&fsm.Manage{Queue: "paused", Action: fsm.Pause}, publishOne(message.Message{To: "full"}))
	s.wait(time.Second)
	s.subscribe("reply.%d", queue.Plain, 1)
	refused := s.apply(s.clock, nil, batch(1, 0, publishOne(message.Message{To: "new"}))).Answers[0].Refusal
	if refused == nil || refused.Code != refusal.TooLarge {
		t.Fatalf("with every queue in use, a new one got %v", refused)
	}
	s.run(&fsm.Detach{Consumer: keeper})
	s.wait(time.Second)
	s.each(s.n, func(i int) fsm.Command { return &fsm.Detach{Consumer: uint64(i + 1)} })
	s.restore()

	// The first to make way would be one that this transaction needs.
	s.run(&fsm.Publish{Messages: []fsm.Message{logged(message.Message{To: "new"}), logged(message.Message{To: "reply.0"})}})
	s.each(1000, func(i int) fsm.Command { return publishOne(message.Message{To: named("new.%d", i)}) })
	s.run(&fsm.Subscribe{Consumer: 1 << 21, Queue: "consumed"})
	testkit.Equal(t, "queues", len(slices.Collect(s.View().Queues())), 50_000)
	for _, name := range []destination.Name{"own", "paused", "Consumer.a.VirtualTopic.t", "read", "full", "kept.a", "reply.0", "new.999"} {
		s.queue(name)
	}
}
