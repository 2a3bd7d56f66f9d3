package policy

import (
	"iter"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Document is the whole policy. The zero value sets nothing. One that came from Parse, With,
// Apply or JSON must not be modified: documents share their parts, and any goroutine may read them.
type Document struct {
	Usage     Usage               `json:"usage,omitzero"`
	Queues    map[string]Queue    `json:"queues,omitempty"`
	Quotas    map[string]Quota    `json:"quotas,omitempty"`
	Routes    map[string]Route    `json:"routes,omitempty"`
	Schedules map[string]Schedule `json:"schedules,omitempty"`
	// Topics is laid over Queues, for topics and their subscriptions.
	Topics map[string]Queue `json:"topics,omitempty"`

	// The rest is derived, and carried from change to change. It is zero in a document built by hand.
	patterns patternIndexes
	encoded  encoding
	// bytes caches size.
	bytes int
}

// UnmarshalJSON refuses a key that it does not know, but leaves the values to Check.
func (d *Document) UnmarshalJSON(data []byte) error {
	type fields Document
	var read fields
	if err := decodeStrictly(data, &read); err != nil {
		return err
	}
	*d = Document(read)
	d.patterns = d.patternIndexes()
	return nil
}

// byPattern is the entries of QueuesSection or TopicsSection.
func (d *Document) byPattern(section string) *map[string]Queue {
	if section == TopicsSection {
		return &d.Topics
	}
	return &d.Queues
}

// QueueEntries yields the entries of Queues and then of Topics, by name.
func (d *Document) QueueEntries() iter.Seq2[Place, Queue] {
	return func(yield func(Place, Queue) bool) {
		for _, section := range patternSections {
			for name, q := range sorted(*d.byPattern(section)) {
				if !yield(Place{Section: section, Name: name}, q) {
					return
				}
			}
		}
	}
}

// Usage limits the bytes that the whole cluster holds.
type Usage struct {
	Store    *limits.Size `json:"store,omitempty"`
	Temp     *limits.Size `json:"temp,omitempty"`
	Metadata *limits.Size `json:"metadata,omitempty"`
}

// UsageKeys lists the settings of Usage. The caller must not modify the list.
func UsageKeys() []Key[Usage] { return usageKeys }

var usageKeys = table[Usage]{
	key("store", size, func(u *Usage) **limits.Size { return &u.Store },
		"most bytes of persistent messages that the cluster holds"),
	key("temp", size, func(u *Usage) **limits.Size { return &u.Temp },
		"most bytes of non-persistent messages that the cluster holds"),
	key("metadata", size, func(u *Usage) **limits.Size { return &u.Metadata },
		"most bytes of keys, references, timers and other records beside messages").since(codec.Stepwise),
}

// Duration is a time.Duration that JSON writes as a string such as "3s".
type Duration time.Duration

func (d Duration) String() string { return limits.FormatDuration(time.Duration(d)) }

// MarshalText writes what String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what limits.ParseDuration does.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := limits.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

// valueOr is the value of an optional setting.
func valueOr[V any](setting *V, fallback V) V {
	if setting == nil {
		return fallback
	}
	return *setting
}

func durationOr(setting *Duration, fallback time.Duration) time.Duration {
	return time.Duration(valueOr(setting, Duration(fallback)))
}
