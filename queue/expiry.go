package queue

// A message leaves its lane when it expires, wherever it stands. One timer for each lane watches the
// heads, which is all that is needed while messages expire in the order they came. A message has a
// timer of its own only if the one before it may outlive it. When that one leaves, the next is watched.

// expireHeads takes the expired messages from the heads of a lane.
func (q *Queue) expireHeads(env *Env, timer *Timer) {
	key, lane := timer.key, q.backlog.lane(env, timer.key)
	lane.ring(timer, env.Now)
	var gone []Ref
	var emptied []uint8
	for _, f := range lane.fifos {
		for !f.refs.empty() && f.refs.head().expired(env.Now) && env.Step() {
			gone = append(gone, q.backlog.pop(env, head{key, lane, f}))
			if f.refs.empty() {
				emptied = append(emptied, f.priority)
			}
		}
	}
	q.backlog.watchLane(env, key, lane)
	for _, priority := range emptied {
		q.backlog.tidy(env, priority, lane.parkedWith)
	}
	for _, ref := range gone {
		q.expire(env, key, ref)
	}
}

func (r *Ref) outlives(other *Ref) bool { return r.Expires.IsZero() || r.Expires.After(other.Expires) }

// outlives reports whether the last message of a FIFO that is not empty may outlive ref.
func (f *fifo) outlives(env *Env, ref *Ref) bool {
	l := &f.refs
	refs := l.back
	switch {
	case l.short():
		refs = l.front
	case len(refs) == 0:
		refs = env.RefPages.Peek(l.page(l.pages() - 1)).Items
	}
	return len(refs) == 0 || refs[len(refs)-1].outlives(ref)
}

// watchExpiry gives a message its own timer, unless it is nil, has one or never expires.
func (b *Backlog) watchExpiry(env *Env, key Key, ref *Ref) {
	if ref == nil || ref.alarm != 0 || ref.Expires.IsZero() {
		return
	}
	timer := &Timer{kind: expireOne, key: key, ref: &Ref{Priority: ref.Priority, Place: ref.Place}}
	timer.order = b.timers.Push(env, env.Timers, ref.Expires, timer)
	ref.alarm = timer.order
}

// watchAround is for a message that is about to return to a stretch.
func (b *Backlog) watchAround(env *Env, h head, s stretch, ref *Ref) {
	at, _ := s.index(ref.Place)
	if next := h.fifo.from(env, s, at); next != nil && ref.outlives(next) {
		b.watchExpiry(env, h.key, next)
	}
	if h.ref().Place < ref.Place {
		b.watchExpiry(env, h.key, ref)
	}
}

// ringExpiry returns the message of a timer that has been popped.
func (b *Backlog) ringExpiry(env *Env, timer *Timer) (head, *Ref) {
	env.Spend(seekSteps)
	h, ref := b.locate(env, Spot{timer.key, timer.ref.Priority, timer.ref.Place})
	if ref != nil {
		ref.alarm = 0
	}
	return h, ref
}
