package openwire

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

const (
	kindXidsResponse kind = 33
	kindVoteResponse kind = 34
)

// The votes of XAResource, and the error codes of XAException.
const (
	xaOK       = 0
	xaReadOnly = 3

	xaHeuristicRollback = 6
	xaHeuristicCommit   = 7
	xaRolledBackBroken  = 103 // XA_RBINTEGRITY
	xaRolledBackOther   = 104 // XA_RBOTHER
	xaUnknownXid        = -4  // XAER_NOTA
	xaOutOfTurn         = -6  // XAER_PROTO
)

// newBrokerID makes one for each connection, because a client's isSameRM compares them. With one for the cluster, a
// coordinator would join connections in a branch and prepare it on just one, whose node lacks the others' work. One for
// each node would hold only until a failover.
func newBrokerID() string { return "sluice-" + rand.Text() }

// xid codes the fields of an XA transaction's id, to or from the text of an fsm.Xid.
func (c *coder) xid(text *string) {
	var format int32
	parts := [2][]byte{{}, {}}
	if fields := strings.Split(*text, ":"); !c.Reading() && len(fields) == 3 {
		number, _ := strconv.ParseInt(fields[0], 10, 32) // the text was made below
		format = int32(number)
		parts[0], _ = hex.AppendDecode(parts[0], []byte(fields[1]))
		parts[1], _ = hex.AppendDecode(parts[1], []byte(fields[2]))
	}
	c.Int(&format)
	c.block(&parts[0])
	if c.block(&parts[1]); len(parts[0])+len(parts[1]) > jms.MaxName {
		c.Fail(fmt.Errorf("an Xid has %d bytes, and XA allows 128", len(parts[0])+len(parts[1])))
	} else if c.Reading() {
		*text = fmt.Sprintf("%d:%x:%x", format, parts[0], parts[1])
	}
}

// voteResponse answers a prepare.
type voteResponse struct {
	response
	vote int32
}

func (*voteResponse) kind() kind { return kindVoteResponse }
func (r *voteResponse) code(c *coder) {
	r.response.code(c)
	c.Int(&r.vote)
}

// xidsResponse answers a recover.
type xidsResponse struct {
	response
	xids []fsm.Xid
}

func (*xidsResponse) kind() kind { return kindXidsResponse }
func (r *xidsResponse) code(c *coder) {
	r.response.code(c)
	n := int16(len(r.xids)) // fsm.MaxInDoubt fits
	c.Present(true)
	if c.Short(&n); c.Reading() {
		r.xids = make([]fsm.Xid, max(n, 0))
	}
	for i := range r.xids {
		xid := id{kind: kindXATransaction, connection: string(r.xids[i])}
		c.id(&xid)
		r.xids[i] = fsm.Xid(xid.connection)
	}
}

var decisions = map[byte]fsm.Decision{commit: fsm.CommitOnePhase, commitPrepared: fsm.Commit, rollback: fsm.Rollback, forget: fsm.Forget}

// transactXA takes a step of an XA transaction.
func (c *connection) transactXA(info *transactionInfo) {
	branches, xid := c.link.Branches, fsm.Xid(info.transaction.String())
	a := xaAnswer{c: c, to: info.header, failsOver: c.failsOver, plain: c.answer(info, plainException)}
	switch decision, decides := decisions[info.step]; {
	case info.step == recoverAll:
		xids, err := branches.Recover()
		a.reply(&xidsResponse{response{to: info.number}, xids}, err)
	case info.step == begin: // a replay keeps the numbers of its commands
		a.plain(branches.Start(xid, fmt.Sprintf("%s:%d", info.connection.connection, info.number)))
	case info.step == end:
		branches.End(xid, func(err *refusal.Error) { a.rolledBackOr(&response{to: info.number}, err) })
	case info.step == prepare:
		if !branches.Prepare(xid, a.vote) {
			a.plain(refusal.New(refusal.BadRequest, "XA transaction %s was not started on this connection, or is over; "+
				"prepare a branch on the connection that did its work", xid))
		}
	case decides:
		branches.Complete(xid, decision, a.completed)
	default:
		a.plain(refusal.New(refusal.BadRequest, "there is no step %d of a transaction", info.step))
	}
}

// xaAnswer tells the client how a step ended. Any exception other than an XAException reaches the coordinator as
// XAER_RMFAIL, after which it tries again.
type xaAnswer struct {
	c         *connection
	to        header
	failsOver bool
	plain     func(*refusal.Error)
}

func (a xaAnswer) reply(success command, err *refusal.Error) {
	switch {
	case err != nil && jms.Undecided(err) && a.failsOver:
		a.c.socket.Hangup() // it will replay the branch on another node
	case err != nil:
		a.plain(err)
	case a.to.wantsAnswer:
		a.c.queue(success)
	}
}

// throw ends the text with the code, where the client looks for it.
func (a xaAnswer) throw(code int, err *refusal.Error) {
	if !a.to.wantsAnswer {
		a.plain(err)
		return
	}
	text := fmt.Sprintf("%s. xaErrorCode:%d", jms.Describe(err), code)
	a.c.queue(&response{to: a.to.number, failure: exception{"javax.transaction.xa.XAException", text}})
}

// rolledBackOr is for a step whose failure rolls its branch back.
func (a xaAnswer) rolledBackOr(success command, err *refusal.Error) {
	switch {
	case err == nil || jms.Undecided(err):
		a.reply(success, err)
	case err.Code == refusal.LeaseExpired:
		a.throw(xaRolledBackBroken, err)
	default:
		a.throw(xaRolledBackOther, err)
	}
}

func (a xaAnswer) vote(state fsm.BranchState, err *refusal.Error) {
	r := &voteResponse{response{to: a.to.number}, xaOK}
	if state < fsm.Prepared {
		r.vote = xaReadOnly
	}
	a.rolledBackOr(r, err)
}

func (a xaAnswer) completed(state fsm.BranchState, err *refusal.Error) {
	byHand := func(what string) *refusal.Error {
		return refusal.New(refusal.Canceled, "an operator has %s the XA transaction by hand; see `sluice audit`, and then forget it", what)
	}
	switch success := (&response{to: a.to.number}); {
	case state == fsm.HeuristicCommit:
		a.throw(xaHeuristicCommit, byHand("committed"))
	case state == fsm.HeuristicRollback:
		a.throw(xaHeuristicRollback, byHand("rolled back"))
	case state == fsm.RolledBack:
		a.rolledBackOr(success, err)
	case err != nil && state == fsm.Active:
		a.throw(xaOutOfTurn, err)
	case err != nil && err.Code == refusal.NotFound:
		a.throw(xaUnknownXid, err)
	default:
		a.reply(success, err)
	}
}
