package activemq

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/selector"
)

const noMirrors = "a route cannot name a topic for each queue of a pattern; give each queue that is watched a route with keep: true"

// maxRoutes is the most that a policy may have.
const maxRoutes = 1000

// routes translates the virtual destinations. It also returns the settings that virtual topics give their queues.
func (in *importer) routes() (document *policy.Document, settings map[string]policy.Queue) {
	document, fed := new(policy.Document), section{}
	add := func(e *element, routes []policy.Route) {
		if len(routes) == 0 {
			return
		}
		if next, err := document.With(policy.Change{Set: policy.Document{Routes: name(routes, document.Routes)}}); err != nil {
			e.lose(err.Error())
		} else {
			document = next
		}
	}
	for _, e := range in.virtuals {
		e.ignore("concurrentSend", "transactedSend", "copyMessage", "local") // forwarding is atomic, within one cluster
		if e.is("virtualTopic") {
			add(e, in.readVirtualTopic(e, fed))
		} else {
			add(e, in.readComposite(e))
		}
	}
	virtuals := virtualTopicsOf(document)
	for _, composite := range in.forwarded {
		if slices.ContainsFunc(composite.sources, func(d destination.Destination) bool { return !d.Topic && len(virtuals.feeding(d.Name)) > 0 }) {
			composite.warn("what a virtual topic gives this queue is forwarded no further; add a route from the topic itself")
		}
	}
	for _, e := range in.precreated {
		add(e, in.readPrecreated(e, virtuals))
	}
	return document, fed.separated(activeMQDefaults())
}

// name calls each route after its source, with a number if that is taken.
func name(routes []policy.Route, taken map[string]policy.Route) map[string]policy.Route {
	const longest = destination.MaxLength - 10
	named, numbers := map[string]policy.Route{}, map[string]int{}
	for _, r := range routes {
		stem := strings.NewReplacer("*", "any", ">", "all").Replace(string(r.Source().Name))
		stem = strings.TrimRight(strings.ToValidUTF8(stem[:min(len(stem), longest)], ""), ".")
		name := stem
		for taken[name].From != nil || named[name].From != nil {
			numbers[stem]++
			name = fmt.Sprint(stem, "-", numbers[stem]+1)
		}
		named[name] = r
	}
	return named
}

// from repeats routes for each source.
func from(sources []destination.Destination, routes ...policy.Route) (all []policy.Route) {
	for _, source := range sources {
		for _, source.Name = range withStem(source.Name) {
			for _, r := range routes {
				r.From = new(source.String())
				all = append(all, r)
			}
		}
	}
	return all
}

// forwarded is a composite destination, with its names.
type forwarded struct {
	*element
	sources []destination.Destination
}

func (in *importer) readComposite(e *element) []policy.Route {
	if e.attribute("name") == nil {
		e.lose("it has no name")
		return nil
	}
	sources, _ := in.destinations(e, "name", e.is("compositeTopic"))
	in.forwarded = append(in.forwarded, forwarded{e, sources})
	targets, whole := in.readTargets(e.child("forwardTo"))
	only, whenNotMatched := valueOr(in.boolean(e, "forwardOnly"), true), in.on(e, "sendWhenNotMatched")
	_, takesAll := targets[""]
	// What a route that was left out would have taken must not be dropped.
	whole = whole && !slices.ContainsFunc(e.attributes, func(a *attribute) bool { return len(a.remarks) > 0 })
	if len(targets) == 0 && whole && only && !whenNotMatched {
		e.warn("it forwards to nothing, so ActiveMQ discards what Sluice would keep; stop its producers, or purge it")
	}
	if len(sources)*len(targets) > maxRoutes {
		e.lose(fmt.Sprintf("it comes to more than %d routes; cover its names with one pattern", maxRoutes))
		return nil
	}
	var routes []policy.Route
	for _, where := range slices.Sorted(maps.Keys(targets)) {
		r := policy.Route{To: new(targets[where])}
		if where != "" {
			r.Where = &where
		}
		switch {
		case whenNotMatched: // ActiveMQ then ignores forwardOnly
		case !only:
			r.Keep = new(true)
		case whole && !takesAll:
			r.Unmatched = new("drop")
		}
		routes = append(routes, r)
	}
	return from(sources, routes...)
}

// readTargets groups the destinations by their selector, which is "" for none.
func (in *importer) readTargets(list *element) (targets map[string][]string, whole bool) {
	targets, whole = map[string][]string{}, true
	for e := range list.each() {
		where, all, ok := in.readTarget(e)
		whole = whole && ok
		for _, to := range all {
			if to.Name.IsPattern() {
				e.warn(fmt.Sprintf("%q is a pattern, and a route forwards to names; list them", to.Name))
				whole = false
			} else if !slices.Contains(targets[where], to.String()) {
				targets[where] = append(targets[where], to.String())
			}
		}
	}
	return targets, whole
}

func (in *importer) readTarget(e *element) (where string, all []destination.Destination, whole bool) {
	if !e.is("filteredDestination") {
		all, whole = in.destination(e)
		return "", all, whole
	}
	all, whole = in.covered(e)
	where, resolved := in.textOr(e, "selector", "")
	if !resolved {
		return "", nil, false
	}
	if where == "" {
		e.omit("with no selector it matches no message")
		return "", nil, true
	}
	if _, err := selector.Parse(where, selector.Loose); err != nil {
		e.lose(err.Error())
		return "", nil, false
	}
	return where, all, whole
}

// readVirtualTopic adds to fed an entry for the queues that the topic feeds.
func (in *importer) readVirtualTopic(e *element, fed section) []policy.Route {
	topics := []destination.Destination{{Name: everything, Topic: true}}
	if e.attribute("name") != nil {
		topics, _ = in.destinations(e, "name", true)
	}
	prefix, hasPrefix := in.textOr(e, "prefix", "Consumer.*.")
	postfix, hasPostfix := in.textOr(e, "postfix", "")
	aware := in.on(e, "selectorAware")
	if in.on(e, "dropOnResourceLimit") {
		e.attribute("dropOnResourceLimit").omit("a full queue holds the topic's producers back, and misses nothing")
	}
	if !hasPrefix || !hasPostfix {
		return nil
	}
	target := destination.Escape(prefix + destination.TopicWord + postfix)
	virtual, ok := destination.ParseVirtual(target)
	if !ok || virtual.Check() != nil {
		e.lose("its prefix and postfix must be whole words, as in Sub.*. and .in; rename the queues")
		return nil
	}
	var names []destination.Name
	for _, topic := range topics {
		names = append(names, withStem(topic.Name)...)
	}
	for _, topic := range names {
		before, after, _ := strings.Cut(string(target), destination.TopicWord)
		if strings.HasSuffix(string(topic), everything) {
			after = "" // no word can follow it in a pattern
		}
		queues := before + string(topic) + after
		// Of two virtual topics with one pattern, the one that takes all messages must win.
		if earlier, shared := fed[queues]; aware && (!shared || earlier.SelectorAware != nil) {
			fed[queues] = entry{policy.Queue{SelectorAware: new(true)}, e}
		} else {
			fed[queues] = entry{from: e}
		}
	}
	if virtual == destination.DefaultVirtual {
		topics = slices.DeleteFunc(topics, func(t destination.Destination) bool { return destination.DefaultVirtualTopics.Matches(t.Name) })
	}
	return from(topics, policy.Route{To: &[]string{destination.Destination{Name: target}.String()}})
}

// virtualTopics has the patterns of the topics that feed queues in each way.
type virtualTopics map[destination.Virtual][]destination.Name

func virtualTopicsOf(document *policy.Document) virtualTopics {
	all := virtualTopics{destination.DefaultVirtual: {destination.DefaultVirtualTopics}}
	for _, r := range document.Routes {
		_, virtuals := r.Targets()
		for _, v := range virtuals {
			all[v] = append(all[v], r.Source().Name)
		}
	}
	return all
}

// feeding lists the topics that feed a queue, in order.
func (vs virtualTopics) feeding(queue destination.Name) (topics []destination.Name) {
	for v, patterns := range vs {
		if topic, ok := v.TopicOf(queue); ok && slices.ContainsFunc(patterns, func(p destination.Name) bool { return p.Matches(topic) }) {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// readPrecreated reads a destination that ActiveMQ makes at its start. That matters only for a virtual
// topic's queue, which is then fed before its first consumer comes, as a route to it is.
func (in *importer) readPrecreated(e *element, virtuals virtualTopics) (routes []policy.Route) {
	e.used = true
	all, _ := in.destination(e)
	for _, queue := range all {
		topics := virtuals.feeding(queue.Name)
		switch {
		case queue.Topic || len(topics) == 0:
		case queue.Name.IsPattern():
			e.warn("a virtual topic feeds a pattern of queues from when its consumer first connects; start that before the topic's producers")
		default:
			for _, topic := range topics {
				source := destination.Destination{Name: topic, Topic: true}
				routes = append(routes, policy.Route{From: new(source.String()), To: &[]string{queue.String()}, Keep: new(true)})
			}
		}
	}
	return routes
}
