//go:build faults

package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit/xaclient"
	"github.com/sluicemq/sluice/test/history"
)

// twoPhases turns each input into an output in an XA transaction, and decides that through another connection, to any node.
func twoPhases() feature {
	c := new(coordinator)
	return feature{
		name: "XA transactions", every: 700 * time.Millisecond, promises: history.Promises{"xa-input": {Input: true}},
		round: func(ctx context.Context, u *user) error {
			return cmp.Or(u.publish(ctx, "xa-input", "k"), c.work(ctx, u), c.work(ctx, u))
		},
		windUp: func(ctx context.Context, u *user) error {
			for {
				var input admin.QueueInfo
				if err := cmp.Or(c.work(ctx, u), u.get("/v1/queues/xa-input", &input)); err != nil {
					return err
				}
				if input.Held() == 0 {
					break
				}
			}
			return u.overOpenWire(ctx, func(jms *xaclient.Client) error {
				left, err := jms.Recover()
				if len(left) > 0 {
					return fmt.Errorf("%q were decided, and are still in doubt", left)
				} else if err == nil {
					u.read(reader{from: "xa-output"})
				}
				return err
			})
		},
	}
}

// coordinator has one branch at a time, and never forgets what it has decided.
type coordinator struct {
	xid    string
	commit bool
	input  *history.Delivery
	output history.Token
}

func (c *coordinator) work(ctx context.Context, u *user) error {
	if err := c.complete(ctx, u); err != nil {
		return err
	}
	return cmp.Or(u.overOpenWire(ctx, func(jms *xaclient.Client) error { return c.prepare(u, jms) }), c.complete(ctx, u))
}

func (c *coordinator) prepare(u *user, jms *xaclient.Client) error {
	if err := jms.Subscribe("xa-input"); err != nil {
		return err
	}
	m, err := jms.Receive(briefFault / 4)
	if m == nil {
		return err
	}
	output := u.NewToken("xa-output", "tx")
	*c = coordinator{xid: output.String(), output: output, input: u.Delivered("", &client.Message{Queue: "xa-input", ID: m.Sequence, Body: m.Body})}
	if err := cmp.Or(jms.Do(xaclient.Begin, c.xid), jms.Ack(c.xid, m), jms.Send(c.xid, "xa-output", u.Body(output)), jms.Do(xaclient.End, c.xid)); err != nil {
		return err
	}
	err = jms.Do(xaclient.Prepare, c.xid)
	c.commit = err == nil && !u.oneIn(4)
	return err
}

func (c *coordinator) complete(ctx context.Context, u *user) error {
	if c.xid == "" {
		return nil
	}
	step, outcome := xaclient.Commit, error(nil)
	if !c.commit {
		step, outcome = xaclient.Rollback, &client.Error{Code: "canceled"}
	}
	err := u.overOpenWire(ctx, func(jms *xaclient.Client) error { return jms.Do(step, c.xid) })
	// The node may never have heard of it, or have forgotten an earlier answer. If it has lost it, the history shows that.
	if refused, told := errors.AsType[*xaclient.Exception](err); err != nil && (!told || !strings.HasSuffix(refused.Message, "xaErrorCode:-4")) {
		return err
	}
	u.Committed(c.input, []history.Token{c.output}, outcome)
	c.xid = ""
	return nil
}

func (u *user) overOpenWire(ctx context.Context, use func(*xaclient.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, briefFault)
	defer cancel()
	conn, err := u.dialer(clientAddr(u.dice.IntN(crew)))(ctx, "tcp", netip.AddrPortFrom(pick(u.dice, u.members()).addr, openWirePort).String())
	if err != nil {
		return err
	}
	defer conn.Close()
	jms, err := xaclient.Connect(conn)
	if err != nil {
		return err
	}
	return use(jms)
}
