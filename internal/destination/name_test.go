package destination_test

import (
	"slices"
	"testing"

	"github.com/sluicemq/sluice/internal/destination"
)

func TestASubscriptionsNameComesApartAgain(t *testing.T) {
	name := destination.Subscription("billing", destination.List("orders.*", "audit.>"))
	members := slices.Collect(name.Source().Members())
	if !name.IsSubscription() || name.Base() != "billing" || name.PolicyName() != "orders.*" || name.DeadLetter() != "billing.dead" ||
		!slices.Equal(members, []destination.Name{"orders.*", "audit.>"}) {
		t.Errorf("%s has the base %s and the topics %v", name, name.Base(), members)
	}
}

func TestWhatFeedsAQueue(t *testing.T) {
	for _, c := range []struct {
		to    destination.Name
		topic bool
		queue destination.Name
		feeds bool
	}{
		{"jobs", false, "jobs", true},
		{"jobs", true, "jobs", false},
		{"orders.eu", true, "a@audit,orders.*", true},
		{"orders.eu", false, "a@orders.*", false},
		{"orders.eu.north", true, "a@orders.*", false},
		{"$temp.x", true, "a@>", false},
		{"$temp.x", true, "a@$temp.x", true},
		{"VirtualTopic.x", true, "Consumer.a.VirtualTopic.x", true},
		{"VirtualTopic.x", true, "Consumer.a.b.VirtualTopic.x", false},
	} {
		if got := (destination.Destination{Name: c.to, Topic: c.topic}).Feeds(c.queue); got != c.feeds {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAWildcardReadsNoQueueThatIsSomebodysOwn(t *testing.T) {
	for queue, read := range map[destination.Name]bool{"jobs": true, "a@jobs": false, destination.Temporary("x"): false} {
		if got := destination.Name(">").Reads(queue); got != read || !queue.Reads(queue) {
			t.Errorf("%s: got %t", queue, got)
		}
	}
}
