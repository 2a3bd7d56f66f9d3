package client

import (
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/wire"
)

// draft is a publish as its options leave it.
type draft struct {
	wire.Publish
	// due is the time given to At. Each send works out the delay from it afresh.
	due time.Time
}

// checkMessage refuses what could never be delivered, and what would make a frame malformed, which
// would cost the connection.
func checkMessage(m *wire.Message, due time.Time) error {
	if len(m.Headers) > wire.MaxEntries {
		return refuse(refusal.TooLarge, "the message has %d headers; use at most %d", len(m.Headers), wire.MaxEntries)
	}
	if due.IsZero() {
		return nil
	}
	if err := m.CheckDue(due, time.Now()); err != nil {
		return refuse(refusal.BadRequest, "%v", err)
	}
	return nil
}
