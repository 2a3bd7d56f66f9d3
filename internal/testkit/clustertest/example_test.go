package clustertest_test

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestADelayedMessageWaits(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Publish("later", client.Delay(time.Minute))
		f.AwaitHolding(clustertest.Holding{Delayed: 1})
		f.Take(1) // a minute later
	})
}
