package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

var (
	topics   = []destination.Name{"a", "a.b", "a.c", "a.b.c", "$temp.x", "VirtualTopic.x", "VirtualTopic.x.y"}
	patterns = append([]destination.Name{">", "*", "a.*", "a.>", "*.b", "*.x", "$temp.*", "VirtualTopic.>"}, topics...)
	owners   = []string{"s", "s.t", "st", "Consumer.a.VirtualTopic.x"}
)

func newTable() *Table {
	table := NewTable()
	table.UsePolicy(new(policy.Document), new(codec.Latest))
	return table
}

func anyQueue(t *rapid.T) destination.Name {
	owner := rapid.SampledFrom(owners).Draw(t, "owner")
	if list := rapid.SliceOfN(rapid.SampledFrom(patterns), 0, 2).Draw(t, "topics"); len(list) > 0 {
		return destination.Subscription(owner, destination.List(list...))
	}
	return destination.Name("Consumer."+owner+".") + rapid.SampledFrom(patterns).Draw(t, "topic")
}

func TestARouteLeadsToExactlyTheQueuesThatItsTopicFeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, exists := newTable(), map[destination.Name]bool{}
		those := func(wanted func(destination.Name) bool) []destination.Name {
			return slices.DeleteFunc(slices.Sorted(maps.Keys(exists)), func(name destination.Name) bool { return !wanted(name) })
		}
		for range 60 {
			name := anyQueue(t)
			if len(exists) > 0 && rapid.IntRange(0, 2).Draw(t, "remove") == 2 {
				name = rapid.SampledFrom(slices.Sorted(maps.Keys(exists))).Draw(t, "name")
			}
			if exists[name] {
				table.RemoveQueue(name)
				delete(exists, name)
			} else {
				table.AddQueue(name)
				exists[name] = true
			}

			for _, topic := range topics {
				to := destination.Destination{Name: topic, Topic: true}
				r, want := table.To(to), those(to.Feeds)
				if !slices.Equal(r.Targets(), want) || r.Width() != len(want) {
					t.Fatalf("%s feeds %v, and its route leads to %d: %v", topic, want, r.Width(), r.Targets())
				}
				if !slices.IsSortedFunc(r.Audiences, func(a, b *Audience) int { return cmp.Compare(a.Source, b.Source) }) {
					t.Fatalf("the audiences of %s are out of order", topic)
				}
				if r := table.To(destination.Destination{Name: topic}); r.Width() > 0 {
					t.Fatalf("the queue %s feeds %v", topic, r.Targets())
				}
			}

			source, _ := name.FedFrom()
			want := those(func(other destination.Name) bool { its, ok := other.FedFrom(); return ok && its == source })
			if a := table.Audience(source); (a == nil) != (len(want) == 0) {
				t.Fatalf("the audience of %q is %v, with the members %v", source, a, want)
			} else if at, _ := slices.BinarySearch(want, name); a != nil && !slices.Equal(slices.Collect(a.From(name)), want[at:]) {
				t.Fatalf("from %s on, the audience has %v of %v", name, slices.Collect(a.From(name)), want)
			}

			want = those(func(other destination.Name) bool { return other.IsSubscription() && other.Base() == name.Base() })
			if got := table.SubscriptionsOf(string(name.Base())); !slices.Equal(got, want) {
				t.Fatalf("%s has the subscriptions %v, not %v", name.Base(), want, got)
			}
		}
	})
}

func TestTheCacheOfRoutesIsBoundedHoweverWideTheyAre(t *testing.T) {
	table := newTable()
	for i := range 1000 {
		table.AddQueue(destination.Name(fmt.Sprintf("s@wide.*,own.%d", i)))
	}
	for i := range 1100 {
		table.To(destination.Destination{Name: destination.Name(fmt.Sprint("wide.", i)), Topic: true})
	}
	if held := len(table.cached) * 1000 * audienceBytes; held > maxCachedBytes {
		t.Errorf("the cache holds %d bytes", held)
	}
}
