package scheduler

import (
	"context"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/queue"
)

// cursor is how far a survey has come among one queue's messages of one state.
type cursor struct {
	queue destination.Name
	state queue.State
	next  []place
	// after is the last position that has been in next.
	after *queue.Position
	done  bool
}

// fill gives a cursor its next messages, if it has none and there are more.
func (s *Scheduler) fill(ctx context.Context, c *cursor, limit int) error {
	if len(c.next) > 0 || c.done {
		return nil
	}
	c.next = nil
	for walk := (queue.Scope{States: []queue.State{c.state}}).Walk(c.after); len(c.next) == 0 && !c.done; {
		steps := 0
		err := s.replica.Read(func(state fsm.View) error {
			q, exists := state.Queue(c.queue)
			for ; exists && len(c.next) == 0 && !walk.Done() && !q.Missed() && steps < stepsPerLook; steps++ {
				found := walk.Step(q)
				for _, held := range found[:min(len(found), limit)] {
					c.next, c.after = append(c.next, place{c.queue, state.Locate(held)}), new(held.Position())
				}
			}
			c.done = !exists || walk.Done() && len(c.next) == 0
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// cursors is a heap, by the times of their next messages.
type cursors []*cursor

func (cs cursors) Len() int      { return len(cs) }
func (cs cursors) Swap(i, j int) { cs[i], cs[j] = cs[j], cs[i] }
func (cs *cursors) Push(c any)   { *cs = append(*cs, c.(*cursor)) }

func (cs cursors) Less(i, j int) bool {
	a, b := &cs[i].next[0], &cs[j].next[0]
	return a.due().Before(b.due()) || a.due() == b.due() && a.Ref.ID < b.Ref.ID
}

func (cs *cursors) Pop() any {
	last := (*cs)[len(*cs)-1]
	*cs = (*cs)[:len(*cs)-1]
	return last
}
