package openwire

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/fsm"
	sluicemessage "github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/observe/explain"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
)

const xid = "1:0a:"

var branchID = id{kind: kindXATransaction, connection: xid}

func xaStep(step byte) *transactionInfo {
	return &transactionInfo{connection: id{kind: kindConnectionID, connection: "ID:c"}, transaction: branchID, step: step}
}

// work begins the branch, sends so many bytes in it, acks a message if there is one, and ends it.
func (c *client) work(size int, acked *message) {
	c.t.Helper()
	c.write(xaStep(begin))
	if size > 0 {
		m := text(1, strings.Repeat("x", size))
		m.transaction = branchID
		c.write(m)
	}
	if acked != nil {
		c.write(&ack{transaction: branchID, consumer: consumerID, meaning: ackStandard, last: acked.ID, count: 1})
	}
	c.do(xaStep(end))
}

func (c *client) votes(want int32) {
	c.t.Helper()
	step, answer := xaStep(prepare), new(voteResponse)
	step.wantsAnswer = true
	c.write(step)
	if c.expect(answer); answer.vote != want {
		c.t.Fatalf("the vote is %d, want %d", answer.vote, want)
	}
}

func (c *client) throws(step byte, code int, words string) {
	c.t.Helper()
	cmd, answer := xaStep(step), response{failure: exception{class: "any"}}
	cmd.wantsAnswer = true
	c.write(cmd)
	c.expect(&answer)
	if got := answer.failure.message; !strings.HasSuffix(got, fmt.Sprint("xaErrorCode:", code)) || !strings.Contains(got, words) {
		c.t.Fatalf("got %v, want the code %d and %q", answer.failure, code, words)
	}
}

func (c *client) recovers(want ...fsm.Xid) {
	c.t.Helper()
	var answer xidsResponse
	c.write(&transactionInfo{header: header{wantsAnswer: true}, step: recoverAll})
	if c.expect(&answer); !slices.Equal(answer.xids, want) {
		c.t.Fatalf("%q are in doubt, want %q", answer.xids, want)
	}
}

// takeJob has a new client pull a new message.
func takeJob(t *testing.T, n *jmstest.Node, info connectionInfo) (*client, *message) {
	n.Publish(sluicemessage.Message{To: "jobs", Body: []byte("job")})
	c := connect(t, n, info)
	c.do(&consumerInfo{consumer: consumerID, from: jobs})
	c.write(&pull{consumer: consumerID})
	return c, c.receive()
}

func jobsAre(t *testing.T, n *jmstest.Node, ready, unacked int64) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if q := n.Queue("jobs"); q.Ready != ready || q.Unacked != unacked {
			return fmt.Errorf("%d are ready and %d unacked, want %d and %d", q.Ready, q.Unacked, ready, unacked)
		}
		return nil
	})
}

var (
	beforeFailover = connectionInfo{clientID: "app", failsOver: true}
	afterFailover  = connectionInfo{clientID: "app", failsOver: true, reconnected: true}
)

// The message takes more than half of the queue's limit, so a replay that asked for room would be refused.
func TestABranchThatIsReplayedAtAnyStepTakesEffectOnce(t *testing.T) {
	for reached := range 3 {
		t.Run(fmt.Sprint(reached), func(t *testing.T) {
			usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				c := connect(t, n, beforeFailover)
				if c.work(5000, nil); reached > 0 {
					c.votes(xaOK)
				}
				if reached > 1 {
					c.do(xaStep(commitPrepared))
				}
				c = connect(t, n, afterFailover)
				c.work(5000, nil)
				c.votes(xaOK)
				c.do(xaStep(commitPrepared))
				jobsAre(t, n, 1, 0)
				c.recovers()
			})
		})
	}
}

func TestABranchWhoseAcksAFailoverLostIsRolledBack(t *testing.T) {
	for _, step := range []byte{prepare, commit} {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				c, m := takeJob(t, n, beforeFailover)
				c.work(0, m)
				c = connect(t, n, afterFailover)
				c.work(0, nil)
				c.throws(step, xaRolledBackBroken, "lost its acks")
				testkit.Until(t, "the message is back", func() bool { return n.Queue("jobs").Unacked == 0 && n.Queue("jobs").Acked == 0 })
			})
		})
	}
}

func TestAReplayThatIsRefusedLeavesAPreparedBranchPrepared(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, m := takeJob(t, n, beforeFailover)
		c.work(10, m)
		c.votes(xaOK)
		c = connect(t, n, afterFailover)
		c.work(2*jmstest.MaxMessage, nil)
		c.votes(xaOK)
		jobsAre(t, n, 0, 1)
		c.do(xaStep(commitPrepared))
		jobsAre(t, n, 1, 0)
	})
}

func TestARolledBackMessageCanBeAckedAgainByItsConsumer(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c, m := takeJob(t, n, connectionInfo{})
		c.work(0, m)
		c.votes(xaOK)
		c.do(xaStep(rollback))
		time.Sleep(10 * time.Second)
		jobsAre(t, n, 0, 1)
		c.do(&ack{consumer: consumerID, meaning: ackStandard, last: m.ID, count: 1})
		jobsAre(t, n, 0, 0)
	})
}

func TestStepsOutOfTurnGetActiveMQsCodes(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		c := connect(t, n, connectionInfo{})
		for _, step := range []byte{commit, commitPrepared, rollback, forget} {
			c.throws(step, xaUnknownXid, xid)
		}
		c.refused(xaStep(prepare), plainException)
		c.work(0, nil)
		c.votes(xaReadOnly)
		c.work(10_000, nil)
		c.throws(commitPrepared, xaOutOfTurn, "not prepared")
		c.throws(prepare, xaRolledBackOther, "store_limit")
		c.recovers()
	})
}

func TestTwoConnectionsCannotShareABranch(t *testing.T) {
	usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
		first, second := connect(t, n, connectionInfo{}), connect(t, n, connectionInfo{})
		first.work(10, nil)
		join, m := xaStep(begin), text(1, "joined")
		join.connection.connection, m.transaction = "ID:other", branchID
		second.write(join)
		second.write(m)
		second.throws(end, xaRolledBackOther, "isSameRM")
		first.throws(prepare, xaRolledBackOther, "rolled back")
	})
}

func TestAnOperatorFindsAndDecidesABranchAndItsCoordinatorIsTold(t *testing.T) {
	for decision, code := range map[fsm.Decision]int{fsm.Commit: xaHeuristicCommit, fsm.Rollback: xaHeuristicRollback} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			usual.OnFakeTime(t, func(t *testing.T, n *jmstest.Node) {
				c, m := takeJob(t, n, connectionInfo{})
				c.work(10, m)
				c.votes(xaOK)
				c.conn.Close()
				time.Sleep(2 * explain.LongInDoubt)
				if f := n.Explain("jobs").Findings; len(f) != 1 || f[0].Cause != explain.InDoubt || !strings.Contains(f[0].Evidence, "1 message can go to no consumer") {
					t.Fatalf("got %+v", f)
				}

				_, err := n.Caller().Transactions().Decide(t.Context(), xid, decision)
				testkit.Must(t, err)
				jobsAre(t, n, 1, 0)
				c = connect(t, n, connectionInfo{})
				c.recovers(xid)
				c.throws(commitPrepared, code, "by hand")
				c.throws(rollback, code, "by hand")
				c.do(xaStep(forget))
				c.recovers()
			})
		})
	}
}
