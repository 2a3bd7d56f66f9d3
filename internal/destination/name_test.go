package destination_test

import (
	"slices"
	"strings"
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

func TestAWildcardReadsDeadLettersOnlyIfItAsksForThem(t *testing.T) {
	for _, c := range []struct {
		pattern, queue destination.Name
		reads          bool
	}{
		{"orders.>", "orders.eu.dead", false},
		{"orders.*", "orders.dead", false},
		{">", "ActiveMQ.DLQ", false},
		{"ActiveMQ.*", "ActiveMQ.DLQ", false},
		{"orders.>", "orders.undead", true},
		{"orders.>", "orders.dead.stock", true},
		{"orders.*.dead", "orders.eu.dead", true},
		{"*.DLQ", "ActiveMQ.DLQ", true},
		{"orders.eu.dead", "orders.eu.dead", true},
	} {
		if got := c.pattern.Reads(c.queue); got != c.reads {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestPatternsOverlapIfSomeNameMatchesBoth(t *testing.T) {
	var names, patterns []destination.Name
	for level := []destination.Name{""}; len(level[0]) < 6; {
		var next []destination.Name
		for _, stem := range level {
			for _, word := range []destination.Name{"a", "b", "*"} {
				patterns, next = append(patterns, stem+word), append(next, stem+word+".")
			}
			patterns = append(patterns, stem+">")
		}
		level = next
	}
	names = slices.DeleteFunc(slices.Clone(patterns), destination.Name.IsPattern)
	for _, a := range patterns {
		for _, b := range patterns {
			want := slices.ContainsFunc(names, func(name destination.Name) bool { return a.Matches(name) && b.Matches(name) })
			if a.Overlaps(b) != want {
				t.Errorf("%s and %s: want %t", a, b, want)
			}
		}
	}
}

func TestTheLongestNameHasADeadLetterQueueThatCanBeReadButNoLongerOneCanBeMade(t *testing.T) {
	dead := destination.Name(strings.Repeat("q", destination.MaxLength)).DeadLetter()
	if err := dead.CheckPattern(); err != nil {
		t.Error(err)
	}
	if dead.Check() == nil || dead.DeadLetter().CheckPattern() == nil || ("q"+dead).CheckPattern() == nil {
		t.Error("a name that is too long passed")
	}
}

func TestAStandInHasTheTopicsThatBothPatternsCover(t *testing.T) {
	for _, c := range []struct{ target, topics, pattern, want destination.Name }{
		{"Consumer.*.{topic}", "VirtualTopic.>", "Consumer.a.VirtualTopic.builds.>", "Consumer.a@VirtualTopic.builds.>"},
		{"Consumer.*.{topic}", "VirtualTopic.>", "Consumer.a.>", "Consumer.a@VirtualTopic.>"},
		{"Sub.*.{topic}", "a.*.c", "Sub.x.*.b.>", "Sub.x@a.b.c"},
		{"Sub.*.{topic}", "a.>", "Sub.*.a.>", ""},
		{"Sub.*.{topic}", "a.>", "Sub.x.b.>", ""},
		{"Sub.*.{topic}", "a.>", "Sub.x.a.b", ""},
		{"Sub.*.{topic}", ">", "Sub.>", ""},
		{"{topic}.Sub.*", ">", "a.*.Sub.x", ""},
	} {
		v, _ := destination.ParseVirtual(c.target)
		if got, _ := v.Subscription(c.pattern, c.topics); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
