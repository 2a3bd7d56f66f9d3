package openwire

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

// failing runs a test on a queue of so many messages, with one consumer that is sent one at a time.
func failing(t *testing.T, policy string, messages int, test func(*testing.T, *jmstest.Node, *client)) {
	jmstest.Setup{NewServer: NewServer, Policy: policy}.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		for range messages {
			n.Publish(sluicemessage.Message{To: "jobs"})
		}
		c := connect(t, n, connectionInfo{})
		testkit.Must(t, c.conn.SetDeadline(time.Now().Add(time.Hour)))
		c.do(&consumerInfo{consumer: consumerID, from: jobs, prefetch: 1})
		test(t, n, c)
	})
}

func (c *client) say(meaning byte, m *message, cause string) {
	a := &ack{consumer: consumerID, meaning: meaning, first: m.ID, last: m.ID, count: 1}
	if cause != "" {
		a.cause = exception{"java.lang.Throwable", cause}
	}
	c.write(a)
}

func (c *client) poison(m *message, deliveries int) {
	c.say(ackPoison, m, fmt.Sprintf("Delivery[%d] exceeds redelivery policy limit", deliveries))
}

// startRollback does not wait for the answer.
func (c *client) startRollback(m *message) {
	tx := id{kind: kindLocalTransaction, value: 1}
	c.write(&transactionInfo{transaction: tx, step: begin})
	c.write(&ack{transaction: tx, consumer: consumerID, meaning: ackStandard, first: m.ID, last: m.ID, count: 1})
	c.write(&transactionInfo{header: header{number: 7, wantsAnswer: true}, transaction: tx, step: rollback})
}

// rollBack returns how long the answer took, to the second.
func (c *client) rollBack(m *message) time.Duration {
	began := time.Now()
	c.startRollback(m)
	c.expect(new(response))
	return time.Since(began).Round(time.Second)
}

func finding(n *jmstest.Node, cause explain.Cause) *explain.Finding {
	findings := n.Explain("jobs").Findings
	if at := slices.IndexFunc(findings, func(f explain.Finding) bool { return f.Cause == cause }); at >= 0 {
		return &findings[at]
	}
	return nil
}

func awaitReady(t *testing.T, n *jmstest.Node, queue string, want int64) {
	t.Helper()
	testkit.Until(t, fmt.Sprint(queue, " has ", want), func() bool { return n.Queue(queue).Ready == want })
}

func TestAPoisonAckIsOneFailedAttemptWhereAPolicySetsRetries(t *testing.T) {
	failing(t, "queues: {jobs: {max_attempts: 3, backoff: 10s}}", 1, func(t *testing.T, n *jmstest.Node, c *client) {
		c.poison(c.receive(), 1)
		for attempt := 2; attempt <= 3; attempt++ {
			began := time.Now()
			m := c.receive()
			at := slices.IndexFunc(m.Properties, func(p javaio.Entry) bool { return p.Name == "redeliveryDelay" })
			if waited := time.Since(began); m.Redeliveries != attempt-1 || at < 0 || m.Properties[at].Bits < 10_000 || waited < 10*time.Second {
				t.Fatalf("attempt %d came after %v as %+v", attempt, waited, m)
			}
			c.poison(m, attempt)
		}
		awaitReady(t, n, string(jmsmodel.DeadLetterQueue), 1)
		testkit.Equal(t, "failures", n.Queue("jobs").Failed, 3)
	})
}

func TestAPoisonAckIsFinalWithNoSuchPolicyOrForADuplicate(t *testing.T) {
	for policy, cause := range map[string]string{
		"queues: {jobs: {prefetch: 5}}": "Delivery[1] exceeds redelivery policy limit",
		"queues: {jobs: {backoff: 1s}}": "Suppressing duplicate delivery on connection",
	} {
		t.Run(cause, func(t *testing.T) {
			failing(t, policy, 1, func(t *testing.T, n *jmstest.Node, c *client) {
				c.say(ackPoison, c.receive(), cause)
				awaitReady(t, n, string(jmsmodel.DeadLetterQueue), 1)
			})
		})
	}
}

func TestAMessageThatExpiresInABufferFollowsThePolicy(t *testing.T) {
	failing(t, "queues: {jobs: {on_expiry: drop, backoff: 1s}}", 1, func(t *testing.T, n *jmstest.Node, c *client) {
		c.say(ackExpired, c.receive(), "")
		testkit.Until(t, "it is dropped", func() bool { return n.Queue("jobs").Dropped == 1 })
	})
}

const twoPerTen = "{quotas: {partner: {algorithm: token-bucket, rate: 2/10s, burst: 1}}, queues: {jobs: {delivery_quota: partner, max_attempts: 9}}}"

func TestARollbackIsAnsweredOnceTheQuotaAdmitsTheNextRun(t *testing.T) {
	failing(t, twoPerTen, 10, func(t *testing.T, n *jmstest.Node, c *client) {
		m := c.receive()
		rival := connect(t, n, connectionInfo{})
		rival.do(&consumerInfo{consumer: consumerID, from: jobs, prefetch: 1})
		for range 3 {
			testkit.Equal(t, "the wait", c.rollBack(m), 5*time.Second)
			c.say(ackRedelivered, m, "")
		}
		c.startRollback(m)
		time.Sleep(2 * time.Second)
		c.do(text(1, "the connection's other sessions go on"))
		if f := finding(n, explain.DeliveryQuota); f == nil || !strings.Contains(f.Evidence, "holds back 1 listener") {
			t.Errorf("got %+v", f)
		}
		if q := n.Queue("jobs"); q.Failed != 4 || q.Unacked != 1 {
			t.Errorf("got %+v, want 4 failures and nothing for the rival", q)
		}
	})
}

func TestAClientThatGivesUpAtOnceIsNotKeptWaitingAgain(t *testing.T) {
	failing(t, twoPerTen, 10, func(t *testing.T, _ *jmstest.Node, c *client) {
		m := c.receive()
		c.rollBack(m)
		c.poison(m, 1)
		m = c.receive()
		began := time.Now()
		for range 3 {
			testkit.Equal(t, "the wait", c.rollBack(m), 0)
			c.poison(m, m.Redeliveries+1)
			m = c.receive()
		}
		testkit.Equal(t, "the time for three attempts", time.Since(began).Round(time.Second), 15*time.Second)
	})
}

func TestRunsThatCannotBeHeldArePaidBeforeTheNextDelivery(t *testing.T) {
	failing(t, twoPerTen, 2, func(t *testing.T, _ *jmstest.Node, c *client) {
		m, began := c.receive(), time.Now()
		for range 3 {
			c.say(ackRedelivered, m, "")
		}
		c.say(ackStandard, m, "")
		c.receive()
		testkit.Equal(t, "the time until the fifth run", time.Since(began).Round(time.Second), 20*time.Second)
	})
}

func TestRollbacksOpenABreakerWhichHoldsThemForAtMostAMinute(t *testing.T) {
	const policy = "queues: {jobs: {breaker: {min_calls: 3, open_for: %s, probes: 1}}}"
	failing(t, fmt.Sprintf(policy, "20s"), 1, func(t *testing.T, n *jmstest.Node, c *client) {
		m := c.receive()
		for _, want := range []time.Duration{0, 0, 20 * time.Second, 20 * time.Second} {
			testkit.Equal(t, "the wait", c.rollBack(m), want)
		}
		n.ChangePolicy(fmt.Sprintf(policy, "1h"))
		testkit.Equal(t, "the longest wait", c.rollBack(m), time.Minute)

		c.startRollback(m)
		time.Sleep(time.Second)
		if finding(n, explain.BreakerOpen) == nil {
			t.Errorf("got %+v", n.Explain("jobs").Findings)
		}
		began := time.Now()
		c.conn.Close()
		testkit.Until(t, "the consumer has gone", func() bool { return n.Queue("jobs").Consumers == 0 })
		if took := time.Since(began); took > 2*time.Second {
			t.Errorf("a held rollback kept its session for %v", took)
		}
	})
}

func TestExplainTellsListenersBehindALockFromParallelOnes(t *testing.T) {
	const listeners, turn = 20, 50 * time.Millisecond
	// Each gives the listener that finishes next, and how long after the one before.
	for name, tc := range map[string]struct {
		next   func(i int, dice *rand.Rand) (int, time.Duration)
		locked bool
	}{
		"a fair lock":    {func(i int, _ *rand.Rand) (int, time.Duration) { return i % listeners, turn }, true},
		"an unfair lock": {func(_ int, dice *rand.Rand) (int, time.Duration) { return dice.IntN(listeners), turn }, true},
		"parallel, with times all over": {func(_ int, dice *rand.Rand) (int, time.Duration) {
			return dice.IntN(listeners), time.Duration(dice.ExpFloat64() * float64(turn))
		}, false},
		"parallel, and evenly spread": {func(i int, _ *rand.Rand) (int, time.Duration) {
			if i == 0 {
				return 0, listeners * turn
			}
			return i % listeners, turn
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			jmstest.Setup{NewServer: NewServer, Policy: "queues: {}"}.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				for range 150 {
					n.Publish(sluicemessage.Message{To: "jobs"})
				}
				c, dice := connect(t, n, connectionInfo{}), rand.New(rand.NewPCG(1, 2))
				listener := func(i int) id { return id{kindConsumerID, "ID:host-1-2-1:1", int64(i), 1} }
				var holding [listeners]*message
				for i := range holding {
					c.do(&consumerInfo{consumer: listener(i), from: jobs, prefetch: 1})
					holding[i] = c.receive()
				}
				for i := range 100 {
					who, gap := tc.next(i, dice)
					time.Sleep(gap)
					c.write(&ack{consumer: listener(who), meaning: ackStandard, last: holding[who].ID, count: 1})
					holding[who] = c.receive()
				}
				if f := finding(n, explain.SerializedHandler); (f != nil) != tc.locked {
					t.Errorf("got %+v from %+v", f, n.Explain("jobs").Consumers[0].Crowd)
				}
			})
		})
	}
}
