package stomp

import (
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

func holdingOne(t *testing.T, policy string, test func(*testing.T, *jmstest.Node, *client, *frame)) {
	jmstest.Setup{NewServer: NewServer, Policy: policy}.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n)
		testkit.Must(t, c.conn.SetDeadline(time.Now().Add(time.Hour)))
		c.do("SEND", "job", "destination:/queue/jobs", "persistent:true")
		c.do("SUBSCRIBE", "", "destination:/queue/jobs", "id:s", "ack:client-individual")
		test(t, n, c, c.expect("MESSAGE"))
	})
}

func TestANackIsOneFailedAttemptAndCountsForTheBreaker(t *testing.T) {
	const policy = "queues: {jobs: {max_attempts: 3, backoff: 1s, breaker: {min_calls: 2, open_for: 40s}}}"
	holdingOne(t, policy, func(t *testing.T, n *jmstest.Node, c *client, m *frame) {
		for _, want := range []time.Duration{time.Second, 40 * time.Second} {
			began := time.Now()
			c.write("NACK", "", "id:"+m.get("ack"))
			m = c.expect("MESSAGE")
			testkit.Equal(t, "the wait", time.Since(began).Truncate(time.Second), want)
		}
		c.do("NACK", "", "id:"+m.get("ack"))
		testkit.Equal(t, "dead letters", n.Queue(string(jmsmodel.DeadLetterQueue)).Ready, 1)
	})
}

func TestTheReceiptOfAnAbortWaitsForTheQuota(t *testing.T) {
	const policy = "{quotas: {partner: {rate: 1/10s, burst: 1}}, queues: {jobs: {delivery_quota: partner}}}"
	holdingOne(t, policy, func(t *testing.T, n *jmstest.Node, c *client, m *frame) {
		began := time.Now()
		for range 2 {
			c.write("BEGIN", "", "transaction:t")
			c.write("ACK", "", "id:"+m.get("ack"), "transaction:t")
			c.do("ABORT", "", "transaction:t")
		}
		testkit.Equal(t, "the time until the third run", time.Since(began).Round(time.Second), 20*time.Second)
		testkit.Equal(t, "failures", n.Queue("jobs").Failed, 2)
	})
}
