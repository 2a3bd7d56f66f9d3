//go:build activemq

package activemq

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/ports"
)

// listeners are the addresses of one broker.
type listeners struct{ openwire, stomp string }

func (p listeners) url() string { return "tcp://" + p.openwire }

// startActiveMQ runs Debian's broker. sendFailIfNoSpace holds for a whole broker, so the
// scenarios that block and those that fail need one each.
func startActiveMQ(t testing.TB, failing bool, jvm ...string) listeners {
	return startActiveMQWith(t, "testdata/activemq.xml", append(jvm, fmt.Sprint("-Dfailing=", failing))...)
}

func startActiveMQWith(t testing.TB, config string, jvm ...string) listeners {
	p, dir := listeners{ports.ForTest(t).String(), ports.ForTest(t).String()}, t.TempDir()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	broker := command(t, "java", append(jvm,
		"-Dactivemq.home=/usr/share/activemq", "-Dactivemq.base="+dir, "-Ddata="+dir,
		"-Dactivemq.classpath=/usr/share/java/xstream.jar:/usr/share/java/jettison.jar", // for STOMP's transformations
		"-Dopenwire="+p.openwire, "-Dstomp="+p.stomp,
		"-jar", "/usr/share/activemq/bin/activemq.jar", "start", "xbean:file:"+config+"?validate=false")...)
	broker.Stdout, broker.Stderr = log, log
	if err := broker.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = broker.Wait() // it is killed when the test ends
	}()
	t.Cleanup(func() { <-exited })
	for {
		if conn, err := net.Dial("tcp", p.stomp); err == nil {
			conn.Close()
			return p
		}
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			t.Fatalf("ActiveMQ did not start:\n%s", said)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
