package request_test

import (
	"testing"
	"testing/synctest"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/request"
)

func TestACallEndsAfterItsReplysBatchOrWithTheSession(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		table, made, outcomes := request.NewTable(), make(chan broker.Request), make(chan *refusal.Error, 2)
		for range 2 {
			go func() { outcomes <- table.Call(func(r broker.Request) { made <- r }) }()
		}
		answered, _ := <-made, <-made
		early := -1
		table.Dispatch([]broker.Event{&broker.Reply{Request: answered}, new(broker.Draining)}, func(broker.Event) {
			synctest.Wait()
			early = len(outcomes)
		})
		testkit.Equal(t, "calls that ended within the batch", early, 0)
		testkit.Equal(t, "the answered call's outcome", <-outcomes, nil)
		table.Close()
		testkit.Equal(t, "the other's outcome", (<-outcomes).Code, refusal.Unavailable)
	})
}
