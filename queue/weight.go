package queue

// A record's weight is what it is charged to the metadata meter: about its bytes on disk, less what
// a message's own charge covers, which is one reference.
const (
	// RecordWeight is that of any record, apart from its key and its text.
	RecordWeight = 32
	// RefWeight is that of a reference to a message that several queues hold.
	RefWeight = 48

	queueWeight = 256
)

// Weight is what a reference adds to the record that holds it.
func (r *Ref) Weight() int {
	weight := int(r.Surplus) + len(r.Account)
	if r.Is(Shared) {
		weight += RefWeight
	}
	if r.Note != nil {
		weight += 8 + len(r.Note.Origin) + len(r.Note.why.reason)
	}
	return weight
}

func weighRefs(refs []Ref) (weight int) {
	for i := range refs {
		weight += refs[i].Weight()
	}
	return weight
}

// KeyWeight is what a key costs once it has a lane with one priority in it.
func KeyWeight(key Key) int { return 2 * (RecordWeight + len(key)) }

// TimerWeight is what a timer costs, apart from its reference.
func TimerWeight(key Key) int { return 2*RecordWeight + len(key) }

// WeighLane counts the lane's key in the rotations and parkings too.
func WeighLane(keyBytes int, l *Lane) int {
	weight := RecordWeight + keyBytes
	if l.parkedWith != nil || l.heldUp {
		weight += keyBytes
	}
	for i := range l.fifos {
		refs := &l.fifos[i].refs
		if weight += 16 + weighRefs(refs.front) + weighRefs(refs.back); l.fifos[i].rotating {
			weight += keyBytes
		}
	}
	return weight
}

// WeighPage weighs a page of references.
func WeighPage(_ int, p *Page[Ref, *Ref]) int { return RecordWeight + weighRefs(p.Items) }

// WeighTimer weighs a backlog's timer.
func WeighTimer(_ int, t *Timer) int {
	if t.ref == nil {
		return TimerWeight(t.key)
	}
	return TimerWeight(t.key) + t.ref.Weight()
}

// WeighQueue weighs a queue's own record, whose name is its key too.
func WeighQueue(keyBytes int, q *Queue) int {
	return queueWeight + 2*keyBytes + q.pausedKeys.weight + q.Interest.weight()
}

// LocatorWeight is what a locator costs.
func LocatorWeight(key Key) int { return RecordWeight + 8 + len(key) }

// WeighLocator weighs a locator, which is nearly all key.
func WeighLocator(keyBytes int, _ *Locator) int { return keyBytes + 12 }

// WeighAck weighs a message's record in a history.
func WeighAck(_ int, a *Ack) int { return TimerWeight(a.key) + len(a.by) + a.ref.Weight() }

// WeighConsumer weighs a consumer with its leases.
func WeighConsumer(_ int, c *Consumer) int {
	weight := 2*RecordWeight + len(c.Queue) + len(c.Client) + 2*len(c.buckets) + 10*len(c.groups) + c.leaseWeight
	for i := range c.picks {
		weight += 8 + len(c.picks[i].Key)
	}
	for i := range c.arrears.debts {
		weight += c.arrears.debts[i].weight()
	}
	return weight
}

func (l *Lease) weight() int {
	weight := 16 + len(l.Key) + l.Ref.Weight()
	for i := range l.Permits {
		weight += 4 + len(l.Permits[i].Quota) + len(l.Permits[i].Key)
	}
	return weight
}
