package client_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestAWrongPortIsNamedWithoutWaitingForATimeout(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "plain")
		node := f.Cluster.Nodes()[0]
		for servers, says := range map[string]string{
			node.AddrOf("http"):        "an HTTP port",
			node.AddrOf("stomp"):       "a STOMP port",
			node.AddrOf("openwire"):    "an OpenWire port",
			node.URL():                 "which is for the HTTP port",
			"sluices://" + node.Addr(): "does not speak TLS",
		} {
			began := time.Now()
			_, err := client.Dial(f.Ctx, servers, client.Dialer(f.Cluster.DialContext))
			if err == nil || !strings.Contains(err.Error(), says) || time.Since(began) > 100*time.Millisecond {
				t.Errorf("%s: after %v: %v", servers, time.Since(began), err)
			}
		}
	})
}
