package flow

import (
	"strings"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	// overhead is what docs/limits.md says a message is charged beyond its own bytes.
	overhead = 64
	// tick is how late a timer in the log may fire on fake time.
	tick = 5 * time.Millisecond
)

type (
	fixture = clustertest.Fixture
	holding = clustertest.Holding
)

// charged returns a body that the limits count as size bytes.
func charged(size int) []byte { return make([]byte, size-overhead) }

// try publishes a message of the given charge, and returns the answer.
func try(f fixture, size int, options ...client.PublishOption) error {
	f.Helper()
	_, err := f.Begin(charged(size), options...).Wait(f.Ctx)
	return err
}

// fill stores n messages of the given charge.
func fill(f fixture, n, size int, options ...client.PublishOption) {
	f.Helper()
	// Flush reports what failed since the last one, which may be what the test meant to fail.
	_ = f.Client.Flush(f.Ctx)
	body := charged(size)
	f.PublishEach(n, func(int) *client.Confirm { return f.Begin(body, options...) })
}

func awaitUsed(f fixture, store, temp int64) {
	f.Helper()
	testkit.AwaitEqual(f, "store and temp", [2]int64{store, temp}, func() [2]int64 {
		u := f.Usage()
		return [2]int64{u.Store.Used, u.Temp.Used}
	})
}

func bodies(messages ...*client.Message) string {
	words := make([]string, len(messages))
	for i, m := range messages {
		words[i] = string(m.Body)
	}
	return strings.Join(words, " ")
}
