package message

import (
	"errors"
	"fmt"
	"time"
)

// CheckDue says why the message could not be delivered at due, if it were published now.
func (m *Message) CheckDue(due, now time.Time) error {
	switch wait := due.Sub(now); {
	case m.Delay != 0:
		return errors.New("the message has both a time and a delay; give one of them")
	case m.TTL > 0 && m.TTL <= wait:
		return fmt.Errorf("the message would expire before it is due: its ttl of %v counts from the publish, and %s is %v away; give a longer ttl, or none",
			m.TTL, due.Format(time.RFC3339), wait.Round(time.Second))
	}
	return nil
}

// HoldUntil has a message that is published now wait until due. A time that has passed holds nothing back.
func (m *Message) HoldUntil(due, now time.Time) {
	if m.Delay, m.At = max(due.Sub(now), 0), 0; m.Delay > 0 {
		m.At = due.Add(time.Millisecond - 1).UnixMilli()
	}
}
