package jms

import (
	"time"

	"github.com/sluicemq/sluice/internal/refusal"
)

// A name stays in use for a few entries of the log after its client has let go of it.
const (
	releasePatience = time.Second
	firstRetry      = 10 * time.Millisecond
)

// onceReleased makes attempt try again for a moment while what it wants is in use.
func (s *session) onceReleased(attempt func() *refusal.Error) func() *refusal.Error {
	return func() *refusal.Error {
		for pause := firstRetry; ; pause *= 2 {
			err := attempt()
			if err == nil || err.Code != refusal.InUse || pause > releasePatience {
				return err
			}
			select {
			case <-time.After(pause):
			case <-s.socket.Context().Done():
				return err
			}
		}
	}
}
