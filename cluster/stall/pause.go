package stall

import (
	"sync"
	"time"
)

// PauseLimit is a gap between two ticks that shows this process was itself not running, so that
// the silence it saw proves nothing.
const PauseLimit = 600 * time.Millisecond

// PauseDetector knows for how long this process has run without a pause. The zero value is ready for use.
type PauseDetector struct {
	mu          sync.Mutex
	since, last time.Time
}

// Tick must be called several times in each PauseLimit.
func (p *PauseDetector) Tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Sub(p.last) > PauseLimit {
		p.since = now
	}
	p.last = now
}

// AwakeFor is the time since the last pause.
func (p *PauseDetector) AwakeFor() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.last) > PauseLimit {
		return 0
	}
	return time.Since(p.since)
}
