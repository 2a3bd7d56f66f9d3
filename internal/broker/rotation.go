package broker

// rotation is things that are looked at in turn, a bounded number at a time.
type rotation[T any] struct{ members []T }

func (r *rotation[T]) add(member T) { r.members = append(r.members, member) }

// visit shows keep the next members, each at most once, until it has kept n. Those go last, and the
// others leave. One that leaves is not counted, as it can do so only once for each add.
func (r *rotation[T]) visit(n int, keep func(T) bool) {
	var none T
	for left := len(r.members); left > 0 && n > 0; left-- {
		member := r.members[0]
		r.members[0], r.members = none, r.members[1:]
		if keep(member) {
			r.add(member)
			n--
		}
	}
}
