package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

// Get reads a document of the HTTP API, which is also what the command line's --json prints.
func Get[D any](f Fixture, path string) D {
	f.Helper()
	document, err := get[D](f, path)
	f.Must(err)
	return document
}

func get[D any](f Fixture, path string) (document D, err error) {
	body, err := f.Client.Do(f.Ctx, http.MethodGet, path, nil)
	if err == nil {
		err = json.Unmarshal(body, &document)
	}
	return document, err
}

// Change changes the policy.
func (f Fixture) Change(change policy.Change) {
	f.Helper()
	body, err := json.Marshal(change)
	f.Must(err)
	_, err = f.Client.Do(f.Ctx, http.MethodPatch, "/v1/policy", body)
	f.Must(err)
}

// Set lays YAML over the policy. In it, QUEUE stands for the fixture's queue.
func (f Fixture) Set(yaml string) {
	f.Helper()
	document, err := policy.Parse([]byte(strings.ReplaceAll(yaml, "QUEUE", f.Queue)))
	f.Must(err)
	f.Change(policy.Change{Set: *document})
}

// Configure is Set for the queue's own settings, such as "prefetch: 7, ordered: true".
func (f Fixture) Configure(settings string) {
	f.Helper()
	f.Set(`queues: {"QUEUE": {` + settings + `}}`)
}

// Manage calls one of the queue's routes.
func (f Fixture) Manage(method, route string) {
	f.Helper()
	_, err := f.Client.Do(f.Ctx, method, "/v1/queues/"+f.Queue+route, nil)
	f.Must(err)
}

// Purge empties the queue.
func (f Fixture) Purge() {
	f.Helper()
	f.Manage(http.MethodDelete, "/messages")
}

// Info describes the queue, as an empty one if it does not exist.
func (f Fixture) Info() admin.QueueInfo {
	f.Helper()
	info, err := get[admin.QueueInfo](f, "/v1/queues/"+f.Queue)
	if !errors.Is(err, client.ErrNotFound) {
		f.Must(err)
	}
	return info
}

// AwaitInfo waits, through any outage, until the queue exists and is as wanted.
func (f Fixture) AwaitInfo(wanted func(admin.QueueInfo) bool) (info admin.QueueInfo) {
	f.Helper()
	testkit.Eventually(f, func() (err error) {
		if info, err = get[admin.QueueInfo](f, "/v1/queues/"+f.Queue); err == nil && !wanted(info) {
			err = fmt.Errorf("the queue is still %+v", info)
		}
		return err
	})
	return info
}

// Holding is where a queue's messages are.
type Holding struct{ Ready, Delayed, Unacked int64 }

// AwaitHolding waits until the queue holds just these messages.
func (f Fixture) AwaitHolding(want Holding) {
	f.Helper()
	testkit.AwaitEqual(f, "the queue's messages", want, func() Holding {
		q := f.Info()
		return Holding{q.Ready, q.Delayed, q.Unacked}
	})
}

// Usage describes the cluster's limits and what is used of them.
func (f Fixture) Usage() admin.Usage {
	f.Helper()
	return Get[admin.Usage](f, "/v1/usage")
}
