package policy

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
)

// The sections of a document.
const (
	UsageSection     = "usage"
	QueuesSection    = "queues"
	TopicsSection    = "topics"
	RoutesSection    = "routes"
	QuotasSection    = "quotas"
	SchedulesSection = "schedules"
)

// patternSections are those whose entries are a Queue under a name or a pattern.
var patternSections = [...]string{QueuesSection, TopicsSection}

// ByPattern reports whether the place is in the entry of a queue or a topic.
func (p Place) ByPattern() bool { return p.Section == QueuesSection || p.Section == TopicsSection }

// Place points into a document: at one setting or, without a Key, at a whole entry.
type Place struct {
	Section string `json:"section"`
	// Name is the name or pattern of a queue or a topic, or the name of a route, a quota or a schedule.
	Name string `json:"name,omitempty"`
	// Plan names one of a quota's plans, and Override the key or user of one of its overrides.
	Plan     string `json:"plan,omitempty"`
	Override string `json:"override,omitempty"`
	Key      string `json:"key,omitempty"`
}

func (p Place) String() string {
	text := p.Section
	if p.Section != UsageSection && slices.Contains(sections, p.Section) {
		text = fmt.Sprintf("%s %.*q", p.noun(), destination.MaxPatternLength, p.Name)
	}
	if p.Plan != "" {
		text += fmt.Sprintf(" plan %.*q", destination.MaxLength, p.Plan)
	}
	if p.Override != "" {
		text += fmt.Sprintf(" override %.*q", destination.MaxLength, p.Override)
	}
	if p.Key != "" {
		text += " " + p.Key
	}
	return text
}

// noun is what one entry of its section is called.
func (p Place) noun() string { return strings.TrimSuffix(p.Section, "s") }

func (p Place) at(key string) Place {
	p.Key = key
	return p
}

func (p Place) plan(name string) Place {
	p.Plan = name
	return p
}

func (p Place) override(key string) Place {
	p.Override = key
	return p
}

// problem is an error at a place, which Parse can turn into a line.
type problem struct {
	place Place
	cause error
}

func (p *problem) Error() string { return p.place.String() + ": " + p.cause.Error() }
func (p *problem) Unwrap() error { return p.cause }

func (p Place) errorf(format string, args ...any) error {
	return &problem{p, fmt.Errorf(format, args...)}
}

// sorted ranges over entries by name, so that map order never decides which error is reported.
func sorted[T any](entries map[string]T) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if !yield(name, entries[name]) {
				return
			}
		}
	}
}

// put sets an entry in a map that may be nil.
func put[T any](entries map[string]T, name string, entry T) map[string]T {
	if entries == nil {
		entries = map[string]T{}
	}
	entries[name] = entry
	return entries
}

// emptyKind marks the setting that stands for a plan with none, which keys can be put on all the same.
const emptyKind = "empty"

// setting is one value that a document gives, as Key.Get spells it.
type setting struct {
	Place
	text, kind string
}

// settings lists every value in d, in the order in which a file has them.
func (d *Document) settings() []setting {
	all := usageKeys.appendSettings(nil, Place{Section: UsageSection}, &d.Usage)
	for place, q := range d.QueueEntries() {
		all = queueKeys.appendSettings(all, place, &q)
	}
	for name, r := range sorted(d.Routes) {
		all = routeKeys.appendSettings(all, Place{Section: RoutesSection, Name: name}, &r)
	}
	for name, q := range sorted(d.Quotas) {
		place := Place{Section: QuotasSection, Name: name}
		all = quotaKeys.appendSettings(all, place, &q)
		for at, a := range q.exceptions(place) {
			if all = overrideKeys.appendSettings(all, at, &a); at.Plan != "" && a == (Allowance{}) {
				all = append(all, setting{at, "{}", emptyKind})
			}
		}
	}
	for name, s := range sorted(d.Schedules) {
		place := Place{Section: SchedulesSection, Name: name}
		all = scheduleKeys.appendSettings(all, place, &s)
		for header, value := range sorted(s.Headers) {
			all = append(all, setting{place.header(header), value, textKind})
		}
	}
	return all
}

func (keys table[T]) appendSettings(all []setting, place Place, t *T) []setting {
	for _, k := range keys {
		if text, ok := k.Get(t); ok {
			all = append(all, setting{place.at(k.Name), text, k.Type})
		}
	}
	return all
}
