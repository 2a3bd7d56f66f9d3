package conformance

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// cluster is real nodes, with a client through which scenes set them up and see what they hold.
type cluster struct {
	*proc.Cluster
	admin *client.Client
}

func startCluster(t testing.TB, size int, flags ...string) *cluster {
	c := proc.Start(t, size, flags...)
	admin, err := client.Dial(t.Context(), c.Servers(), client.GiveUpAfter(*patience))
	testkit.Must(t, err)
	t.Cleanup(func() { admin.Close() })
	return &cluster{c, admin}
}

func (c *cluster) addr() string { return c.Nodes[0].Addr() }

// set changes one entry in a section of the policy.
func (c *cluster) set(s *scene, section, name string, settings fields) {
	s.Helper()
	change, err := json.Marshal(fields{"set": fields{section: fields{name: settings}}})
	testkit.Must(s, err)
	_, err = c.admin.Do(s.Context(), http.MethodPatch, "/v1/policy", change)
	testkit.Must(s, err)
}

// queue gives one of the scene's queues its settings, and returns its name.
func (c *cluster) queue(s *scene, word string, settings fields) string {
	s.Helper()
	c.set(s, "queues", s.own(word), settings)
	return s.own(word)
}

// quota makes a quota for the scene, and returns its name.
func (c *cluster) quota(s *scene, word string, settings fields) string {
	s.Helper()
	c.set(s, "quotas", s.own(word), settings)
	return s.own(word)
}

func (c *cluster) publish(s *scene, queue string, bodies ...string) {
	s.Helper()
	var confirms []*client.Confirm
	for _, body := range bodies {
		confirm, err := c.admin.PublishAsync(s.Context(), queue, []byte(body))
		testkit.Must(s, err)
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		_, err := confirm.Wait(s.Context())
		testkit.Must(s, err)
	}
}

// fullQueue returns a queue that has no room for even the shortest message, and the bodies that fill it.
func (c *cluster) fullQueue(s *scene) (queue string, bodies []string) {
	s.Helper()
	for queue = c.queue(s, "full", fields{"store_limit": "2KiB"}); ; bodies = append(bodies, "f") {
		_, err := c.admin.Publish(s.Context(), queue, []byte("f"), client.FailWhenFull())
		if errors.Is(err, client.ErrFull) {
			return queue, bodies
		}
		testkit.Must(s, err)
	}
}

// stored returns the bodies and the ids of a queue's messages, in the order of delivery within each key.
func (c *cluster) stored(s *scene, queue string, filter client.Filter) (bodies, ids []string) {
	s.Helper()
	// The node that answers has applied this write, and so all that was confirmed before it.
	c.publish(s, s.own("barrier"), "")
	for m, err := range c.admin.Peek(s.Context(), queue, filter) {
		testkit.Must(s, err)
		bodies, ids = append(bodies, m.Body), append(ids, strconv.FormatUint(m.ID, 10))
	}
	return bodies, ids
}

// holds requires that a queue has just these messages, and returns their ids.
func (c *cluster) holds(s *scene, queue string, want ...string) []string {
	s.Helper()
	bodies, ids := c.stored(s, queue, client.Filter{})
	s.same("the messages in "+queue, bodies, want)
	return ids
}

// counts is what a node says of a queue or a quota.
type counts struct {
	Name                                                    string
	Ready, Delayed, Unacked, Published, Acked, Failed, Dead int
	Waiting, Admitted                                       int
}

func (c *cluster) get(s *scene, path string, document any) error {
	answer, err := c.admin.Do(s.Context(), http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, document)
}

// await waits until the counts at a path such as "queues/jobs" are wanted, and returns them.
func (c *cluster) await(s *scene, path, what string, wanted func(counts) bool) (got counts) {
	s.Helper()
	s.eventually(func() error {
		got = counts{}
		err := c.get(s, "/v1/"+path, &got)
		if err == nil && !wanted(got) {
			err = fmt.Errorf("still %+v; want %s", got, what)
		}
		return err
	})
	return got
}

// drained waits until a queue is empty, and requires that so many messages were published to it and acked.
func (c *cluster) drained(s *scene, queue string, count int) counts {
	s.Helper()
	got := c.await(s, "queues/"+queue, "it empty", func(q counts) bool { return q.Published >= count && q.Ready+q.Delayed+q.Unacked == 0 })
	if got.Published != count || got.Acked != count {
		s.Fatalf("got %+v; want %d published and acked", got, count)
	}
	return got
}

// route is a client's way to a node, and to another that it cannot reach until the scene opens it. So the client
// meets the fault that was meant for it, however slowly the first node answers.
type route struct {
	first, second *testkit.Relay
}

func newRoute(s *scene, first, second *proc.Node) route {
	r := route{relayTo(s, first.Addr()), relayTo(s, second.Addr())}
	r.second.ToServer.Shut()
	return r
}

func (r route) servers() string { return only(r.first.Addr(), r.second.Addr()) }

func (r route) open() { r.second.ToServer.Open() }

// only is the URL of a client that keeps to these addresses.
func only(addresses ...string) string {
	return "sluice://" + strings.Join(addresses, ",") + "?discover=false"
}
