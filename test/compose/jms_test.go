//go:build compose

package compose

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/transport/openwire"
)

// The manual's failover: URL names these ports.
func TestComposeFilePublishesOpenWireAndSTOMPOnLoopback(t *testing.T) {
	proc.WatchSources()
	forEachCompose(t, func(t *testing.T, tool []string) {
		var config struct {
			Services map[string]struct{ Ports []any }
		}
		testkit.Must(t, yaml.Unmarshal([]byte(run(t, composeCommand(tool, "--file", "docker-compose.yml", "config"))), &config))
		for i, service := range services {
			published := map[string]bool{}
			for _, port := range config.Services[service].Ports {
				if long, ok := port.(map[string]any); ok {
					port = fmt.Sprint(long["host_ip"], ":", long["published"], ":", long["target"])
				}
				published[strings.TrimSuffix(fmt.Sprint(port), "/tcp")] = true
			}
			for _, first := range []int{61616, 61613} {
				if want := fmt.Sprintf("127.0.0.1:%d:%d", first+i, first); !published[want] {
					t.Errorf("%s publishes %v, want %s too", service, published, want)
				}
			}
		}
	})
}

// checkJMSPorts sends over both protocols through each node. The port of one that is dead must fail at once,
// or a failover: client would wait there.
func checkJMSPorts(t *testing.T, p *project, dead string) {
	for _, service := range services {
		send := func() error { return sendOpenWire(t, p.openwire[service]) }
		if service == dead {
			if began, err := time.Now(), send(); err == nil || time.Since(began) > 5*time.Second {
				t.Errorf("the OpenWire port of %s, which is dead: got %v after %v", service, err, time.Since(began))
			}
			continue
		}
		testkit.Eventually(t, send)
		testkit.Eventually(t, func() error { return sendSTOMP(p.stomp[service]) })
	}
}

func sendOpenWire(t *testing.T, addr string) error {
	ctx := patient(t)
	c, err := (&openwire.Remote{Address: addr}).Dial(ctx, "")
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Send(ctx, &jmsmodel.Message{Form: jmsmodel.Empty, Destination: jmsmodel.Destination{Name: "jms"}, Persistent: true})
}

func sendSTOMP(addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(testkit.Patience)); err != nil {
		return err
	}
	fmt.Fprint(conn, "CONNECT\n\n\x00SEND\ndestination:/queue/jms\npersistent:true\nreceipt:1\n\n\x00")
	frames := bufio.NewReader(conn)
	for _, want := range []string{"CONNECTED", "RECEIPT"} {
		if frame, _ := frames.ReadString(0); !strings.HasPrefix(strings.TrimSpace(frame), want) {
			return fmt.Errorf("got %q, want %s", frame, want)
		}
	}
	return nil
}
