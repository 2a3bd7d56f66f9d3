//go:build faults

package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// publishMany returns once all are confirmed.
func (r *rig) publishMany(c *client.Client, queue string, count int, body []byte) {
	r.t.Helper()
	for range count {
		_, err := c.PublishAsync(r.t.Context(), queue, body)
		testkit.Must(r.t, err)
	}
	testkit.Must(r.t, c.Flush(r.t.Context()))
}

// expectBodies consumes a whole queue.
func (r *rig) expectBodies(queue string, count int, body []byte) {
	r.t.Helper()
	r.audit()
	if q := r.queue(queue); q.Ready != int64(count) {
		r.t.Fatalf("want %d ready: %+v", count, q)
	}
	testkit.Must(r.t, r.dial(r.members).Consume(r.t.Context(), queue, func(_ context.Context, m *client.Message) error {
		if !bytes.Equal(m.Body, body) {
			r.t.Errorf("message %d is %q", m.ID, m.Body)
		}
		return nil
	}, client.MaxMessages(count)))
}

func TestTenThousandConfirmedSurviveAPowerCutOnEveryNode(t *testing.T) {
	t.Parallel()
	r, body := startRig(t, harsh), bytes.Repeat([]byte("paid"), 100)
	r.publishMany(r.dial(r.members), "jobs", 10_000, body)
	killEveryNode(r, nil, 0)
	r.expectBodies("jobs", 10_000, body)
}

func TestADamagedBlockThatIsReadHasThatNodeRebuilt(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{Without: unscrubbed.Without})
	r.fillTables()
	victim := r.others(r.cluster.Leader())[0]
	victim.Kill()
	r.alter(victim, "state/*.sst", flipMarked)
	r.start(victim)
	testkit.Eventually(t, func() error {
		err := victim.Get("/v1/queues/jobs/messages?limit=700", new(any))
		return unless(strings.Contains(victim.Stderr(), "damaged"), "the damaged node runs on (%v)", err)
	})
	r.awaitRepair(victim, "checksum")
	r.expectBodies("jobs", 700, marked)
}

// Nothing more is logged, so the first write to fail is the flush for the idle snapshot.
func TestADiskThatFillsUnderAFlushStopsThatNode(t *testing.T) {
	t.Parallel()
	r := startRig(t, faults.Plan{})
	r.publishMany(r.dial(r.members), "jobs", 100, nil)
	fillDisk(r, r.cluster.Leader(), 0)
	r.expectBodies("jobs", 100, nil)
}

func TestAPublishIsStoredOnceIfTheLeaderDiesJustBeforeItCommits(t *testing.T) {
	t.Parallel()
	r := startRig(t, harsh)
	leader := r.cluster.Leader()
	c := r.dial(append(only(leader), r.others(leader)...))
	r.publishMany(c, "jobs", 1, nil) // so that the next needs no window
	r.cutOff(only(leader), r.others(leader))
	confirm := r.publishUnanswered(c, "jobs")
	kill(r, leader, 0)
	r.mend()
	r.expectSecondOfTwo(confirm)
}

func TestAPublishIsStoredOnceIfTheLeaderDiesJustAfterItCommits(t *testing.T) {
	t.Parallel()
	r := startRig(t, harsh)
	leader := r.cluster.Leader()
	via, witness := r.others(leader)[0], r.others(leader)[1]
	c := r.dial([]*proc.Node{via, witness})
	r.publishMany(c, "jobs", 1, nil)
	r.cutOff(only(leader), only(via))
	confirm := r.publishUnanswered(c, "jobs")
	testkit.Eventually(t, func() error {
		var q struct{ Published int }
		if err := witness.Get("/v1/queues/jobs", &q); q.Published < 2 {
			return errors.Join(errors.New("the publish has not committed"), err)
		}
		return nil
	})
	via.Kill()
	kill(r, leader, 0)
	r.mend()
	r.start(via)
	r.expectSecondOfTwo(confirm)
}

// cutOff drops what some nodes send to others, and gives them time to read the plan.
func (r *rig) cutOff(from, to []*proc.Node) {
	r.breakLinks(links(from, to, 0))
	time.Sleep(briefFault)
}

func (r *rig) publishUnanswered(c *client.Client, queue string) *client.Confirm {
	confirm, err := c.PublishAsync(r.t.Context(), queue, nil)
	testkit.Must(r.t, err)
	select {
	case <-confirm.Done():
		r.t.Fatal("a publish was answered although its node was cut off")
	case <-time.After(briefFault):
	}
	return confirm
}

func (r *rig) expectSecondOfTwo(confirm *client.Confirm) {
	if id, err := confirm.Wait(r.t.Context()); err != nil || id != 2 {
		r.t.Errorf("the resend was answered with id %d, %v", id, err)
	}
	r.expectBodies("jobs", 2, nil)
}

func TestPipelinedPublishesAreNeverMisreportedDuringElections(t *testing.T) {
	t.Parallel()
	r := startRig(t, harsh)
	l := r.startLoad((*load).produce)
	for _, depose := range []fault{killOne, handOver, splitOff, killSlow} {
		r.settle()
		l.awaitConfirms()
		depose.strike(r, r.cluster.Leader(), longFault)
		r.mend()
	}
	l.expectSound()
}

func TestAnAckAndTheLastTokenStaySpentWhenTheLeaderDies(t *testing.T) {
	t.Parallel()
	r := startRig(t, harsh)
	r.apply(`quotas: {api: {rate: 1/d}}`)
	leader := r.cluster.Leader()
	before, after := r.dial(only(leader)), r.dial(r.others(leader))
	next := func(c *client.Client) (id uint64) {
		testkit.Must(r.t, c.Consume(t.Context(), "jobs", func(_ context.Context, m *client.Message) error {
			id = m.ID
			return nil
		}, client.MaxMessages(1)))
		return id
	}
	r.publishMany(before, "jobs", 2, nil)
	acked := next(before)
	testkit.Must(r.t, before.Acquire(t.Context(), "api", 1))
	leader.Kill()

	testkit.Eventually(t, func() error {
		_, err := after.TryAcquire(t.Context(), "api", 1)
		if err == nil {
			t.Fatal("the last token was granted twice")
		} else if errors.Is(err, client.ErrQuotaExceeded) {
			return nil
		}
		return err
	})
	if id := next(after); id == acked {
		t.Errorf("message %d came again after its ack", id)
	}
}

func TestWithoutAMajorityEveryCallFailsByNameAndNoneHangs(t *testing.T) {
	t.Parallel()
	for name, loseMajority := range map[string]func(r *rig, survivor *proc.Node){
		"killed": func(r *rig, survivor *proc.Node) {
			for _, n := range r.others(survivor) {
				n.Kill()
			}
		},
		"frozen": func(r *rig, survivor *proc.Node) {
			for _, n := range r.others(survivor) {
				n.Freeze()
			}
			time.Sleep(briefFault) // a signal takes effect some time after it is sent
		},
	} {
		for _, role := range []string{"leader", "follower"} {
			t.Run(role+" with the others "+name, func(t *testing.T) {
				t.Parallel()
				r := startRig(t, faults.Plan{})
				r.apply(`quotas: {api: {rate: 100/s}}`)
				survivor := r.cluster.Leader()
				if role == "follower" {
					survivor = r.others(survivor)[0]
				}
				c := r.dial(only(survivor), client.GiveUpAfter(time.Second))
				loseMajority(r, survivor)
				expectNamedFailures(t, c, survivor)
			})
		}
	}
}

func expectNamedFailures(t *testing.T, c *client.Client, n *proc.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	calls := map[string]func() error{
		"publish": func() error {
			_, err := c.Publish(ctx, "jobs", nil)
			return err
		},
		"commit": func() error {
			tx := c.Begin()
			tx.Publish("jobs", nil)
			return tx.Commit(ctx)
		},
		"acquire":      func() error { return c.Acquire(ctx, "api", 1) },
		"HTTP publish": func() error { return call(ctx, n, http.MethodPost, "/v1/queues/jobs/messages", nil, new(any)) },
		"HTTP acquire": func() error { return call(ctx, n, http.MethodPost, "/v1/quotas/api/acquire", nil, new(any)) },
	}
	complaints := make(chan error)
	for name, do := range calls {
		go func() {
			err := do()
			refusal, told := errors.AsType[*client.Error](err)
			if ctx.Err() == nil && told && (refusal.Code == "unavailable" || refusal.Code == "outcome_unknown") {
				t.Logf("%s: %v", name, err)
				complaints <- nil
			} else {
				complaints <- fmt.Errorf("%s gave %w", name, err)
			}
		}()
	}
	for range calls {
		if err := <-complaints; err != nil {
			t.Error(err)
		}
	}
}
