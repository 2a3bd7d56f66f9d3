package clustertest

import (
	"strconv"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// Publish stores a message and returns its id.
func (f Fixture) Publish(body string, options ...client.PublishOption) uint64 {
	f.Helper()
	return f.Confirmed(f.Begin([]byte(body), options...))
}

// Begin publishes a message and does not wait for the answer.
func (f Fixture) Begin(body []byte, options ...client.PublishOption) *client.Confirm {
	confirm, err := f.Client.PublishAsync(f.Ctx, f.Queue, body, options...)
	if err != nil { // Helper is too slow to call for each of a million messages
		f.Helper()
		f.Fatal(err)
	}
	return confirm
}

// Confirmed waits for an answer that must be good, and returns the message's id.
func (f Fixture) Confirmed(confirm *client.Confirm) uint64 {
	f.Helper()
	id, err := confirm.Wait(f.Ctx)
	f.Must(err)
	return id
}

// PublishEach begins n publishes, and waits until all are stored.
func (f Fixture) PublishEach(n int, begin func(i int) *client.Confirm) {
	f.Helper()
	for i := range n {
		begin(i)
	}
	f.Must(f.Client.Flush(f.Ctx))
}

// Number stores n messages with the bodies "0", "1" and so on.
func (f Fixture) Number(n int, options ...client.PublishOption) {
	f.Helper()
	f.PublishEach(n, func(i int) *client.Confirm { return f.Begin([]byte(strconv.Itoa(i)), options...) })
}

// BlockedBy waits until the client is told that a publish waits for the given limit.
func (f Fixture) BlockedBy(code, limit string) {
	f.Helper()
	f.Refused(testkit.Receive(f, f.Blocks), code, limit)
}
