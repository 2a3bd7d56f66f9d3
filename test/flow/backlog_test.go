package flow

import (
	"strconv"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

func TestAnUnreadBacklogBeyondMemoryHoldsUpNoOtherQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t, sluicetest.MemoryLimit(mib))
		unread, busy := clustertest.Size(100, 1000, 50_000), clustertest.Size(1000, 10_000, 1_000_000)
		f.Configure(`cursor: memory, memory_limit: 64KiB, producer_flow_control: false`)
		fill(f, unread, 20*kib)

		other := f.At(".busy")
		other.Consume(clustertest.Ack)
		fill(other, busy, 128)
		other.AwaitHolding(holding{})
		f.AwaitHolding(holding{Ready: int64(unread)})
		testkit.AwaitEqual(f, "memory in use", 0, func() int64 { return f.Usage().Memory.Used })
	})
}

func TestDelaysAndBacklogsSurviveACrashOfEveryNode(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		delayed, ready := clustertest.Size(1000, 10_000, 1_000_000), clustertest.Size(2000, 20_000, 10_000_000)
		f.Number(delayed, client.Delay(time.Hour))
		f.Number(ready)
		f.At(".soon").Publish("due after the restart", client.Delay(2*time.Second))
		f.Cluster.Restart()

		testkit.Equal(f, "the first deliveries", bodies(f.Take(3)...), "0 1 2")
		f.Drain(ready - 3)
		f.At(".soon").Take(1)
		f.AwaitHolding(holding{Delayed: int64(delayed)})
	})
}

func TestOneOffKeysAndDedupIDsAreForgotten(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.OneNode(t)
		f.Configure(`dedup_window: 500ms`)
		messages := clustertest.Size(1000, 10_000, 2_000_000)
		publish := func(i int) *client.Confirm {
			return f.Begin(nil, client.Key(strconv.Itoa(i)), client.DedupID(strconv.Itoa(i)))
		}
		f.PublishEach(messages, publish)
		f.Drain(messages)
		testkit.AwaitEqual(f, "the last id being a duplicate", false, func() bool {
			again := publish(messages - 1)
			f.Confirmed(again)
			return again.Duplicate()
		})
		f.PublishEach(messages-1, publish)
		f.AwaitHolding(holding{Ready: int64(messages)})
	})
}
