package account

import (
	"fmt"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// KeyID names the meter of what one key holds in a queue.
func KeyID(name destination.Name, key string) MeterID {
	return MeterID{KeyMeter, CounterID{Name: string(name), Key: key}}
}

func (m *Meters) readKey(id MeterID) limits.Meter {
	name := destination.Name(id.Name)
	return limits.Meter{Used: m.host.BytesOfKey(name, queue.Key(id.Key)).Int64(), Limit: m.host.PolicyOf(name).KeyLimit}
}

// keyFits is fits for a key_limit. Nobody waits for one, as a producer that serves many keys would hold them all up.
func (m *Meters) keyFits(s *Shortage) bool {
	meter := m.readKey(s.MeterID)
	s.Taken = sat.SizeOf(meter.Used).Plus(s.ahead).Int64()
	s.Final = !meter.Fits(s.Amount.Plus(s.ahead).Int64())
	return !s.Final
}

func (m *Meters) keyRefusal(s Shortage) *refusal.Error {
	limit := m.readKey(s.MeterID).Limit
	size, most := limits.Size(s.Amount.Int64()).Approx(), limits.Size(limit).Approx()
	if s.Amount.Exceeds(limit) {
		return &refusal.Error{Code: refusal.TooLarge, Limit: s.Name, Message: fmt.Sprintf(
			"%s can never fit the key_limit of queue %q, which is %s; publish less at a time, or raise it with `sluice queue set`", size, s.Name, most)}
	}
	return &refusal.Error{Code: refusal.QueueFull, Limit: s.Name, Key: s.Key, RetryAfter: fullRetry, Message: fmt.Sprintf(
		"key %.100q has reached the key_limit of queue %q: it holds %s of %s, and this needs %s; "+
			"consume or purge its messages, or raise the limit with `sluice queue set`", s.Key, s.Name, limits.Size(s.Taken).Approx(), most, size)}
}
