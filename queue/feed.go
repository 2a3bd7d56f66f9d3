package queue

import (
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/sat"
)

// FeedMark is a position in the run of messages that topics have for a queue. Its meaning is the host's.
type FeedMark struct {
	Feed     uint64
	Messages int64
	// Bytes and Weight sum those messages' sizes, and what a reference to each adds to the metadata.
	Bytes, Weight sat.Size
}

// Code lists the stored fields.
func (m *FeedMark) Code(c *codec.Coder) {
	codec.Int(c, &m.Feed)
	codec.Int(c, &m.Messages)
	m.Bytes.Code(c)
	m.Weight.Code(c)
}

// Since is what lies between a queue's mark and m. A mark of another feed stands for the start.
func (m *FeedMark) Since(from FeedMark) FeedMark {
	if from.Feed != m.Feed || m.Feed == 0 {
		return *m
	}
	return FeedMark{m.Feed, m.Messages - from.Messages, m.Bytes.Minus(from.Bytes), m.Weight.Minus(from.Weight)}
}

// Expect counts the messages up to the end of the queue's feed, which are its own from their confirm.
func (s *Stats) Expect(end FeedMark) {
	owed := end.Since(s.fed)
	s.Arriving, s.Ready, s.Counts.Published = owed.Messages, s.Ready+owed.Messages, s.Counts.Published+owed.Messages
	s.Bytes = sat.SizeOf(s.Bytes).Plus(owed.Bytes).Int64()
}

// HasReceived reports whether topics have put into the queue's lanes all that it had been published by some earlier count.
func (s *Stats) HasReceived(published int64) bool {
	return s.Arriving == 0 || s.Counts.Published-s.Arriving >= published
}
