package flow

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func kilobyteOf(i int) string { return fmt.Sprintf("%01000d", i) }

func expectRecountToAgree(f fixture) {
	f.Helper()
	if r := clustertest.Get[admin.Recount](f, "/v1/replica/recount"); !r.Agrees {
		f.Errorf("the recount is %+v", r)
	}
}

func TestDedupIDsAreMeteredRefusedAtTheLimitAndFreedAfterTheirWindow(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := clustertest.ThreeNodes(t)
		f.Set(`{usage: {metadata: 1MiB}, queues: {QUEUE: {dedup_window: 30s}}}`)
		first := f.Publish("first", client.DedupID(kilobyteOf(0)))
		stored := 1
		for ; stored < 2000; stored++ {
			if err := try(f, 100, client.DedupID(kilobyteOf(stored))); err != nil {
				f.Refused(err, "metadata_full", "metadata")
				break
			}
		}
		f.Drain(stored)
		if m := f.Usage().Metadata; m.DedupIDs.Used < int64(1000*stored) || m.DedupIDs.Used < m.Limit/2 || m.Used > m.Limit {
			t.Errorf("after %d ids the meter is %+v", stored, m)
		}
		expectRecountToAgree(f)
		testkit.Equal(f, "the id of a duplicate", f.Publish("again", client.DedupID(kilobyteOf(0))), first)
		f.Publish("with no id")

		time.Sleep(31 * time.Second)
		testkit.AwaitEqual(f, "the dedup ids' bytes", 0, func() int64 { return f.Usage().Metadata.DedupIDs.Used })
		f.Publish("later", client.DedupID(kilobyteOf(stored)))
	})
}

func TestAckedMessagesWithUniqueKeysAndALongTTLLeaveNoMetadata(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f, count := clustertest.ThreeNodes(t), clustertest.Size(1000, 10_000, 400_000)
		f.Publish("makes the queue")
		f.Drain(1)
		queues := func() int64 { return f.Usage().Metadata.Queues.Used }
		before := queues()

		f.PublishEach(count, func(i int) *client.Confirm {
			return f.Begin(nil, client.Key(fmt.Sprint("key", i)), client.TTL(30*24*time.Hour))
		})
		if held := queues(); held < before+int64(32*count) {
			t.Errorf("%d keys took the meter from %d to only %d", count, before, held)
		}
		expectRecountToAgree(f)
		f.Drain(count)
		testkit.Await(f, fmt.Sprint("at most ", before, " bytes"), queues, func(used int64) bool { return used <= before })
		expectRecountToAgree(f)
	})
}

func TestAPublishThatNeedsANewLaneWaitsForMetadataUntilConsumersFreeSome(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const count = 300
		f := clustertest.OneNode(t)
		f.Set(`usage: {metadata: 256KiB}`)
		flushed := make(chan error, 1)
		go func() {
			for i := range count {
				_, _ = f.Client.PublishAsync(f.Ctx, f.Queue, nil, client.Key(kilobyteOf(i))) // Flush reports a failure
			}
			flushed <- f.Client.Flush(f.Ctx)
		}()
		f.BlockedBy("metadata_full", "metadata")
		other := f.Via(0)
		other.Refused(try(other, 100, client.Key(kilobyteOf(count)), client.FailWhenFull()), "metadata_full", "metadata")
		other.Drain(count)
		f.Must(testkit.Receive(f, flushed))
	})
}
