package fsm_test

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/queue"
)

func toTopic(name destination.Name, size int) *fsm.Publish {
	m := logged(message.Message{To: name, Topic: true})
	m.Size = sat.SizeOf(size)
	return &fsm.Publish{Messages: []fsm.Message{m}, MayBlock: true}
}

func TestASubscriberThatKeepsUpWithAWideTopicLosesNothing(t *testing.T) {
	const messages, own = 100, 1 << 20
	s := scaleOn(t, newReplica(t), 2000)
	s.subscribe("s%d@t", queue.Durable, 0)
	s.enter(nil, &fsm.Subscribe{Consumer: own, Queue: "z@t", Kind: queue.Subscriber, Credit: credit(16)})
	var burst []fsm.Command
	for range messages {
		burst = append(burst, toTopic("t", 1<<20))
	}
	got := 0
	for s.enter(nil, burst...); s.NextDue() != 0 || len(s.leased) > 0; {
		ack := &fsm.Settle{Consumer: own, Credit: credit(16)}
		for _, d := range s.leased {
			ack.Tags, got = append(ack.Tags, d.Tag), got+1
		}
		s.leased = nil
		s.enter(nil, ack)
	}
	testkit.Equal(t, "the messages delivered", got, messages)
}

func TestAPublishToThousandsOfListsWaitsUntilTheLastIsHandedOn(t *testing.T) {
	s := scaleOn(t, newReplica(t), 10_000)
	s.each(s.n, func(i int) fsm.Command {
		return &fsm.Subscribe{Consumer: uint64(i + 1), Queue: named("s@all,user.%d", i), Kind: queue.Durable}
	})
	blocked := func(topic destination.Name) bool {
		return s.apply(s.clock, nil, batch(1, 1, toTopic(topic, 1))).Answers[0].Blocked
	}
	testkit.Equal(t, "the first is blocked", blocked("all"), false)
	testkit.Equal(t, "the second is blocked", blocked("all"), true)
	testkit.Equal(t, "one to a narrow topic is blocked", blocked("user.7"), false)
	s.wait(0)
	testkit.Equal(t, "the second is still blocked", blocked("all"), false)
}

func TestAWideTopicHoldsUpItsOwnProducersWhileItOwesAMillionCopies(t *testing.T) {
	s := scaleOn(t, newReplica(t), 2000)
	s.subscribe("s%d@t", queue.Durable, 0)
	s.run(&fsm.Subscribe{Consumer: 5000, Queue: "a@other", Kind: queue.Durable}, &fsm.Subscribe{Consumer: 5001, Queue: "b@other", Kind: queue.Durable})
	burst := append(slices.Repeat([]fsm.Command{toTopic("t", 1)}, 1000), toTopic("other", 1))
	answers := s.apply(s.clock, nil, batch(1, 1, burst...)).Answers
	testkit.Equal(t, "the first to be blocked", slices.IndexFunc(answers, func(a fsm.Answer) bool { return a.Blocked }), 1<<20/2000+1)
	testkit.Equal(t, "another topic's is blocked", answers[1000].Blocked, false)
}

func TestLeasesThatWereAckedOrPurgedLeaveTheCountsAtOnce(t *testing.T) {
	const held = 30_000
	for name, end := range map[string]func(tags []uint64) []fsm.Command{
		"acked": func(tags []uint64) []fsm.Command { return []fsm.Command{&fsm.Settle{Consumer: 1, Tags: tags}} },
		"purged": func([]uint64) []fsm.Command {
			return []fsm.Command{&fsm.Detach{Consumer: 1}, &fsm.Manage{Queue: "q", Action: fsm.Purge}}
		},
	} {
		s := scaleOn(t, newReplica(t), held)
		s.run(&fsm.Subscribe{Consumer: 1, Queue: "q", Credit: credit(held)})
		s.each(held, func(int) fsm.Command { return &fsm.Publish{Messages: []fsm.Message{newMessage("q", "x")}} })
		s.wait(0)
		var tags []uint64
		for _, d := range s.leased {
			tags = append(tags, d.Tag)
		}
		testkit.Equal(t, "the leases", len(tags), held)
		s.enter(nil, end(tags)...)
		meanwhile := s.queue("q").Stats()
		s.wait(0)
		testkit.Equal(t, "the messages held once "+name, meanwhile.Held(), 0)
		testkit.Equal(t, "the acks once "+name, meanwhile.Counts.Acked, s.queue("q").Stats().Counts.Acked)
	}
}
