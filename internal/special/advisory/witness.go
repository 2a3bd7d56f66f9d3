package advisory

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/queue"
)

const (
	// maxInboxBytes bounds the incidents that have yet to be made into advisories. Those of messages may take half.
	maxInboxBytes = 64 << 20
	incidentBytes = 384
	// maxTopics bounds the topics that are remembered as told of. With more, some are told of again.
	maxTopics = 1 << 16
)

// witness makes the advisories of destinations and messages. Apply only adds to its inbox, and a goroutine does the rest.
type witness struct {
	replica *replica.Replica
	wake    chan struct{}

	// The rest is under the replica's lock.
	feeds map[*Feed]struct{}
	// audience lists the feeds. It is replaced, never changed, so an item keeps those that it is for.
	audience []*Feed
	kinds    fsm.IncidentKind
	// topics has those that have been used since anybody first wanted to know.
	topics     map[destination.Name]bool
	inbox      []item
	inboxBytes int
	discarded  int64
}

// item is an incident, or else the destinations that exist, for some feeds.
type item struct {
	feeds []*Feed
	fsm.Incident
	existing iter.Seq[destination.Destination]
}

func newWitness(r *replica.Replica) *witness {
	w := &witness{replica: r, wake: make(chan struct{}, 1), feeds: map[*Feed]struct{}{}, topics: map[destination.Name]bool{}}
	r.Watch(replica.Hooks{AfterAnswers: w.follow})
	return w
}

func (w *witness) join(f *Feed) {
	w.replica.Lock()
	defer w.replica.Unlock()
	w.feeds[f] = struct{}{}
	if w.review(); f.incidents()&fsm.QueueMade != 0 {
		state := w.replica.State()
		w.post(item{feeds: []*Feed{f}, existing: existing(state.Queues(), state.Temporaries(), maps.Clone(w.topics))}, incidentBytes)
	}
}

func (w *witness) leave(f *Feed) {
	w.replica.Lock()
	defer w.replica.Unlock()
	delete(w.feeds, f)
	w.review()
}

// review asks the replica for just the incidents that the feeds need.
func (w *witness) review() {
	w.audience, w.kinds = slices.Collect(maps.Keys(w.feeds)), 0
	for f := range w.feeds {
		w.kinds |= f.incidents()
	}
	if w.replica.Witness(w.kinds); w.kinds&fsm.TopicUsed == 0 {
		w.topics = map[destination.Name]bool{}
	}
}

// existing yields each queue, each temporary, and each topic that is in topics or that a subscription names.
func existing(queues iter.Seq[queue.Stats], others []destination.Destination, topics map[destination.Name]bool) iter.Seq[destination.Destination] {
	return func(yield func(destination.Destination) bool) {
		for q := range queues {
			for topic := range topicsOf(q.Name) {
				topics[topic] = true
			}
			if isPlain(q.Name) && !yield(destination.Destination{Name: q.Name}) {
				return
			}
		}
		for _, topic := range slices.Sorted(maps.Keys(topics)) {
			others = append(others, destination.Destination{Name: topic, Topic: true})
		}
		slices.Values(others)(yield)
	}
}

// isPlain reports whether a name is that of a lasting queue, as clients know them.
func isPlain(name destination.Name) bool {
	return !name.IsSubscription() && !name.IsTemporary() && name != destination.Jobs
}

// topicsOf yields the lasting topics that a subscription names in full.
func topicsOf(name destination.Name) iter.Seq[destination.Name] {
	return func(yield func(destination.Name) bool) {
		for topic := range name.Source().Members() {
			if name.IsSubscription() && !topic.IsPattern() && !topic.IsTemporary() && !yield(topic) {
				return
			}
		}
	}
}

func (w *witness) follow(effects *fsm.Effects) {
	if w.kinds == 0 {
		return
	}
	for i := range effects.Incidents {
		w.note(&effects.Incidents[i])
	}
	for i := 0; i < len(effects.Temporaries) && w.kinds&fsm.QueueMade != 0; i++ {
		if change := effects.Temporaries[i]; change.Gone {
			w.postChange(fsm.QueueGone, change.Destination)
		} else {
			w.postChange(fsm.QueueMade, change.Destination)
		}
	}
}

func (w *witness) note(incident *fsm.Incident) {
	switch name := incident.Name; incident.Kind {
	case fsm.TopicUsed:
		w.noteTopic(name)
	case fsm.QueueMade, fsm.QueueGone:
		if isPlain(name) {
			w.postChange(incident.Kind, incident.Destination)
		}
		for topic := range topicsOf(name) {
			w.noteTopic(topic)
		}
	default:
		if size := incidentBytes + int(incident.Stored.Ref.Size.Int64()); w.inboxBytes+size > maxInboxBytes/2 {
			w.discarded++
		} else if name != destination.Jobs && !name.IsArchive() {
			w.post(item{feeds: w.audience, Incident: *incident}, size)
		}
	}
}

func (w *witness) noteTopic(name destination.Name) {
	if w.kinds&fsm.TopicUsed == 0 || w.topics[name] || name.IsTemporary() {
		return
	}
	if len(w.topics) >= maxTopics {
		clear(w.topics)
	}
	w.topics[name] = true
	w.postChange(fsm.QueueMade, destination.Destination{Name: name, Topic: true})
}

func (w *witness) postChange(kind fsm.IncidentKind, d destination.Destination) {
	if w.inboxBytes < maxInboxBytes {
		w.post(item{feeds: w.audience, Incident: fsm.Incident{Kind: kind, Destination: d}}, incidentBytes+len(d.Name))
		return
	}
	for _, f := range w.audience {
		f.fail(fellBehind)
	}
}

func (w *witness) post(it item, size int) {
	w.inbox, w.inboxBytes = append(w.inbox, it), w.inboxBytes+size
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *witness) run(ctx context.Context) {
	for {
		select {
		case <-w.wake:
		case <-ctx.Done():
			return
		}
		w.replica.Lock()
		inbox, audience, discarded := w.inbox, w.audience, w.discarded
		w.inbox, w.inboxBytes, w.discarded = nil, 0, 0
		w.replica.Unlock()
		for i := 0; i < len(audience) && discarded > 0; i++ {
			audience[i].discard(discarded)
		}
		for i := 0; i < len(inbox) && ctx.Err() == nil; i++ {
			w.tell(&inbox[i])
		}
	}
}

func (w *witness) tell(it *item) {
	offer := func(n *news) {
		for _, f := range it.feeds {
			f.offer(n)
		}
	}
	switch it.Kind {
	case fsm.QueueMade, fsm.QueueGone:
		offer(changeNews(it.Destination, it.Kind == fsm.QueueGone))
	case fsm.Unheard:
		if d := it.Unheard(); d != nil {
			d.Body, d.Attachment = bytes.Clone(d.Body), bytes.Clone(d.Attachment) // they would pin a whole entry of the log
			offer(messageNews(unheard, it.Destination, d))
		}
	case fsm.Expired:
		offer(w.lossNews(expired, &it.Incident))
	case fsm.DeadLettered:
		offer(w.lossNews(dead, &it.Incident))
	default:
		for d := range it.existing {
			offer(changeNews(d, false))
		}
	}
}

func changeNews(d destination.Destination, gone bool) *news {
	about := jmsmodel.DestinationOf(d.Name, d.Topic)
	return &news{family: existence[about.Kind], about: about, advice: &jmsmodel.DestinationChange{Destination: about, Gone: gone}, bytes: len(d.Name)}
}

// lossNews tells of a message without its body. If it was dropped and has left the disk since, only its number is known.
func (w *witness) lossNews(of *family, incident *fsm.Incident) *news {
	ref := &incident.Stored.Ref
	d := message.Delivery{ID: ref.ID, Published: time.Unix(0, ref.Published.Nanos()), Attempt: 1}
	_ = w.replica.Load([]fsm.Located{incident.Stored}, func(_ int, stored *message.Delivery) { // an error is as good as gone
		if stored != nil {
			d = *stored
			d.Body, d.Attachment = nil, bytes.Clone(d.Attachment)
		}
	})
	at := incident.Destination
	if at.Name.IsSubscription() {
		if at = d.Destination(); !at.Feeds(incident.Name) { // a route brought it
			at = destination.Destination{Name: destination.Name(incident.Name.PolicyName()), Topic: true}
		}
	}
	n := messageNews(of, at, &d)
	n.advice.(*jmsmodel.Message).Body = nil
	return n
}

func messageNews(of *family, at destination.Destination, d *message.Delivery) *news {
	const messageBytes = 512
	m := jmsmodel.FromBroker(d, "")
	m.Destination = jmsmodel.DestinationOf(at.Name, at.Topic)
	return &news{family: of, about: m.Destination, advice: m, bytes: messageBytes + d.Bytes()}
}
