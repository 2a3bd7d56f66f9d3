package compat

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/xaclient"
)

func (s telling) dialXA() *xaclient.Client {
	conn, err := net.Dial("tcp", s.node.IP+":61616")
	testkit.Must(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	c, err := xaclient.Connect(conn)
	testkit.Must(s.t, err)
	return c
}

// leaveInDoubt has one XA transaction prepared, one committed, and one rolled back by hand.
func (s story) leaveInDoubt() {
	t, c := s.conn.t, s.dialXA()
	s.publish("~.xa-input", frame{"body": "in escrow"})
	testkit.Must(t, c.Subscribe(s.own("~.xa-input")))
	input, err := c.Receive(testkit.Patience)
	testkit.Must(t, err)
	for _, name := range []string{"by hand", "committed", "prepared"} {
		xid := s.own("~ " + name)
		testkit.Must(t, cmp.Or(c.Do(xaclient.Begin, xid), c.Send(xid, s.own("~.xa-output"), []byte(name))))
		if name == "prepared" {
			testkit.Must(t, c.Ack(xid, input))
		}
		testkit.Must(t, cmp.Or(c.Do(xaclient.End, xid), c.Do(xaclient.Prepare, xid)))
	}
	testkit.Must(t, c.Do(xaclient.Commit, s.own("~ committed")))
	s.request(http.MethodPost, "/v1/xa/"+xaclient.Listed(s.own("~ by hand"))+"/rollback", "")
}

func TestTransactionsInDoubtCanBeDecided(t *testing.T) {
	eachTelling(t, 0, func(s telling, release string) {
		if release == "v0.1.0" {
			s.t.Skip("this release had no XA")
		}
		c := s.dialXA()
		s.shows("/v1/queues/~.xa-input", `{"ready": 0, "unacked": 1}`)
		testkit.Must(s.t, cmp.Or(c.Do(xaclient.Commit, s.own("~ committed")), c.Do(xaclient.Commit, s.own("~ prepared"))))
		if refused, _ := errors.AsType[*xaclient.Exception](c.Do(xaclient.Commit, s.own("~ by hand"))); refused == nil || !strings.HasSuffix(refused.Message, "xaErrorCode:6") {
			s.t.Errorf("the commit of what was rolled back by hand gives %v", refused)
		}
		s.shows("/v1/queues/~.xa-input", `{"ready": 0, "unacked": 0, "acked": 1}`)
		s.shows("/v1/queues/~.xa-output", `{"ready": 2}`)
	})
}
