package queue

// Fate is what has befallen a message that nobody acked.
type Fate uint8

// The fates. A message may meet both.
const (
	Lapsed Fate = iota // its time to live has ended
	Buried             // it goes to a dead-letter queue
)

func (q *Queue) mourn(env *Env, key Key, ref *Ref, fate Fate) {
	if env.Mourn != nil {
		origin, _ := q.origin(env, ref)
		env.Mourn(origin, key, ref, fate)
	}
}
