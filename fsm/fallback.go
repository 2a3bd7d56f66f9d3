package fsm

import (
	"math"
	"slices"

	"github.com/sluicemq/sluice/internal/refusal"
)

// A message may name its own dead-letter queue. Few names are ever used, so the root lists
// them and a reference holds only a position in that list, counted from 1.
const maxFallbacks = math.MaxUint8

func (m *Machine) checkFallbacks(messages []Message) *refusal.Error {
	var fresh []string
	for i := range messages {
		name := messages[i].DeadLetter
		if name == "" || slices.Contains(m.root.fallbacks, name) || slices.Contains(fresh, name) {
			continue
		}
		if fresh = append(fresh, name); len(m.root.fallbacks)+len(fresh) > maxFallbacks {
			return refusal.New(refusal.TooLarge, "messages have named %d different dead-letter queues, which is the limit, and %q is another; "+
				"name it in the queue's policy instead", maxFallbacks, name)
		}
	}
	return nil
}

func (m *Machine) fallbackNumber(name string) uint8 {
	if !slices.Contains(m.root.fallbacks, name) {
		m.root.fallbacks = append(m.root.fallbacks, name)
	}
	return uint8(slices.Index(m.root.fallbacks, name) + 1)
}

func (h host) Fallback(number uint8) string {
	if number == 0 {
		return ""
	}
	return h.root.fallbacks[number-1]
}
