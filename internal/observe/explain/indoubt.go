package explain

import (
	"fmt"
	"time"

	"github.com/sluicemq/sluice/limits"
)

// LongInDoubt is far longer than a coordinator that is running takes to decide.
const LongInDoubt = 5 * time.Second

// Doubt is the XA transactions that have been prepared for LongInDoubt, and that send to a queue or hold its messages.
type Doubt struct {
	Count  int
	Oldest Seconds
	// Acks counts the queue's messages that they hold, and Room is what they hold of its limit.
	Acks int
	Room int64
}

func inDoubt(e *Evidence) *Finding {
	d := e.Doubt
	if d.Count == 0 {
		return nil
	}
	f := &Finding{
		Cause:    InDoubt,
		Evidence: fmt.Sprintf("It waits for the coordinator of %s, prepared up to %s ago.", count(d.Count, "XA transaction"), d.Oldest),
		Advice:   "Start the coordinator, and let it recover. If its log is lost, commit or roll back each by hand, as its other resources did.",
		Remedy:   "sluice xa list",
	}
	if d.Acks > 0 {
		f.Evidence += fmt.Sprintf(" Until then %s can go to no consumer", count(d.Acks, "message"))
		if e.Ordered {
			f.Evidence += ", nor can any later one with the same key"
		}
		f.Evidence += "."
	}
	if d.Room > 0 {
		f.Evidence += fmt.Sprintf(" Messages that are not yet committed hold %s of the room for it.", limits.Size(d.Room).Approx())
	}
	return f
}
