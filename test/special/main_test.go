package special

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/internal/testkit/stomptest"
	"github.com/sluicemq/sluice/sluicetest"
)

const (
	management = "/topic/ActiveMQ.Scheduler.Management"
	password   = "a long password"
	// quiet is how long a test waits for what must not come.
	quiet = 500 * time.Millisecond
)

type fixture struct{ clustertest.Fixture }

func onNodes(t *testing.T, count int, test func(fixture)) {
	testkit.FakeTime(t, func(t *testing.T) { test(fixture{clustertest.ThreeNodes(t, sluicetest.Nodes(count))}) })
}

func (f fixture) addUser(name, rights string) {
	f.Helper()
	_, err := f.Client.Do(f.Ctx, http.MethodPut, "/v1/users/"+name, fmt.Appendf(nil, `{"password": %q, "rights": %s}`, password, rights))
	f.Must(err)
}

type stomp struct {
	*stomptest.Conn
	t *testing.T
}

func (f fixture) connectTo(n *sluicetest.Node, headers ...string) stomp {
	f.Helper()
	socket, err := f.Cluster.DialContext(f.Ctx, "tcp", n.AddrOf("stomp"))
	f.Must(err)
	f.Cleanup(func() { socket.Close() })
	conn, err := stomptest.Connect(socket, testkit.Patience, headers...)
	f.Must(err)
	return stomp{conn, f.T}
}

func (f fixture) connect(headers ...string) stomp {
	return f.connectTo(f.Cluster.Nodes()[0], headers...)
}

func (f fixture) connectAs(user string) stomp { return f.connect("login:"+user, "passcode:"+password) }

func (c stomp) do(command, body string, headers ...string) {
	c.t.Helper()
	testkit.Must(c.t, c.Do(command, body, headers...))
}

func (c stomp) send(to, body string, headers ...string) {
	c.t.Helper()
	c.do("SEND", body, append(headers, "destination:"+to, "persistent:true")...)
}

func (c stomp) subscribe(to string, headers ...string) stomp {
	c.t.Helper()
	c.do("SUBSCRIBE", "", append(headers, "destination:"+to, "id:"+to)...)
	return c
}

func (c stomp) refused(words, command, to string, headers ...string) {
	c.t.Helper()
	if err := c.Do(command, "", append(headers, "destination:"+to, "id:refused")...); err == nil || !strings.Contains(err.Error(), words) {
		c.t.Fatalf("%s %s %q: got %v, want %q", command, to, headers, err, words)
	}
}

// next returns a message, which must have these headers.
func (c stomp) next(headers ...string) stomptest.Frame {
	c.t.Helper()
	m, err := c.Next(testkit.Patience)
	testkit.Must(c.t, err)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); m.Headers[name] != value {
			c.t.Fatalf("got %v, want %s", m, header)
		}
	}
	return m
}

// rest returns the messages that come until there is a pause.
func (c stomp) rest() (messages []stomptest.Frame) {
	c.t.Helper()
	for {
		m, err := c.Next(quiet)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return messages
		}
		testkit.Must(c.t, err)
		messages = append(messages, m)
	}
}

// expect checks the bodies of the rest.
func (c stomp) expect(bodies string) {
	c.t.Helper()
	testkit.Equal(c.t, "the messages", bodiesOf(c.rest()), bodies)
}

func bodiesOf(messages []stomptest.Frame) string {
	bodies := make([]string, len(messages))
	for i, m := range messages {
		bodies[i] = m.Body
	}
	return strings.Join(bodies, " ")
}

// ask returns the replies to a request.
func (c stomp) ask(to string, headers ...string) []stomptest.Frame {
	c.t.Helper()
	const replies = "/temp-queue/replies"
	c.subscribe(replies, "transformation:jms-map-xml")
	c.send(to, "", append(headers, "reply-to:"+replies)...)
	defer c.do("UNSUBSCRIBE", "", "id:"+replies)
	return c.rest()
}

func (c stomp) browse(headers ...string) []stomptest.Frame {
	c.t.Helper()
	return c.ask(management, append(headers, "AMQ_SCHEDULER_ACTION:BROWSE")...)
}

func delay(d time.Duration) string  { return fmt.Sprint("AMQ_SCHEDULED_DELAY:", d.Milliseconds()) }
func period(d time.Duration) string { return fmt.Sprint("AMQ_SCHEDULED_PERIOD:", d.Milliseconds()) }
func repeat(n int) string           { return fmt.Sprint("AMQ_SCHEDULED_REPEAT:", n) }
