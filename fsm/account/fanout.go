package account

import (
	"fmt"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
)

// A topic confirms a message long before thousands of subscriptions can have it. Unchecked, its producers would
// run minutes ahead, and fill the metadata with the room that is held for those copies.

const (
	// A topic may owe a copy for each metadataPerCopy bytes of the metadata limit, within these bounds. The
	// most takes a few seconds to hand on.
	leastOwed, mostOwed = 1 << 14, 1 << 20
	metadataPerCopy     = 1024
	// mostFeeds under way count as all that a topic may owe, as each is a stored job.
	mostFeeds = 4096
)

// FanOutClaim is the claim to hand on so many copies of a topic's messages, by way of so many feeds.
func (m *Meters) FanOutClaim(topic destination.Name, copies sat.Size, feeds int) Claim {
	return Claim{MeterID{FanOutMeter, CounterID{Name: string(topic)}}, copies.Plus(sat.SizeOf(m.fanOutLimit() / mostFeeds).Times(feeds))}
}

func (m *Meters) fanOutLimit() int64 {
	if metadata := m.metadataLimit(); metadata > 0 {
		return min(max(metadata/metadataPerCopy, leastOwed), mostOwed)
	}
	return mostOwed
}

func (m *Meters) readFanOut(topic destination.Name) limits.Meter {
	copies, feeds := m.host.OwedBy(topic)
	return limits.Meter{Used: m.FanOutClaim(topic, sat.SizeOf(copies), feeds).Amount.Int64(), Limit: m.fanOutLimit()}
}

// fanOutFits lets a publish of any width go while the topic is within its limit.
func (m *Meters) fanOutFits(s *Shortage) bool {
	return m.readFanOut(destination.Name(s.Name)).Fits(s.ahead.Int64() + 1)
}

func fanOutRefusal(s Shortage) *refusal.Error {
	return &refusal.Error{
		Code: refusal.QueueFull, Limit: string(destination.FanOutOf(destination.Name(s.Name))), RetryAfter: fullRetry,
		Message: fmt.Sprintf("topic %q is still handing earlier messages to its subscriptions; "+
			"publish more slowly, or delete the subscriptions that nobody reads", s.Name),
	}
}
