package activemq

import (
	"cmp"
	"errors"
	"path/filepath"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/limits"
)

// Surroundings is what a configuration may refer to.
type Surroundings struct {
	// Dir is where the files that it names are looked for. If it is empty, none is read.
	Dir string
	// Properties wins over those files.
	Properties Properties
}

// Import translates an activemq.xml, or a fragment of one. An error names its line.
func Import(file []byte, around Surroundings) (*Result, error) {
	root, err := readXML("", file)
	if err != nil {
		return nil, err
	}
	if around.Dir != "" {
		if around.Dir, err = filepath.Abs(around.Dir); err != nil {
			return nil, err
		}
	}
	in := &importer{files: folder{dir: around.Dir}, seen: map[*element]bool{}}
	in.given, in.declared = around.Properties, folders(around.Dir)
	shorten(root)
	in.declare(root, &in.files)
	if err := in.include(root); err != nil {
		return nil, err
	}
	link(root)
	if !in.descend(root) {
		return nil, errors.New("the file has no <broker>, <systemUsage>, <policyEntry> or other part of a broker; " +
			"pass activemq.xml, or one of those elements from it")
	}
	document, err := in.document()
	users := in.users()
	if err = cmp.Or(in.err, err); err != nil {
		return nil, err
	}
	return &Result{Policy: document, Node: in.node, Users: users, Omitted: omissions(root)}, nil
}

type importer struct {
	values
	files folder
	// seen has what descend has been to. A bean that is referred to twice counts once.
	seen map[*element]bool

	node  Node
	usage policy.Usage
	// everywhere is the broker's settings that hold for every destination.
	everywhere policy.Queue
	broker     *element
	// policies has the <policyEntry> elements, and redeliveries the <redeliveryPolicy> ones.
	policies, redeliveries entryMap
	// virtuals has the composite destinations and virtual topics, and precreated what <destinations> lists.
	virtuals, precreated []*element
	forwarded            []forwarded
	connectors           connectors
	security             security
}

// descend takes up the elements that it knows among e's children, whichever of their usual
// parents a fragment leaves out, and reports whether there were any.
func (in *importer) descend(e *element) (found bool) {
	for _, c := range e.children {
		switch {
		case in.seen[c]:
		case c.isContainer():
			c.used = true
			found = in.descend(c) || found
		case in.takeUp(c, e):
			found, in.seen[c] = true, true
			if c.used {
				in.descend(c)
			}
		}
	}
	return found
}

func (in *importer) takeUp(e, parent *element) (known bool) {
	used := e.used
	e.used = true
	switch e.kind() {
	case "broker":
		in.readBroker(e)
	case "systemusage":
		in.readWhenFull(e, &in.everywhere)
	case "memoryusage":
		in.readLimit(e, &in.node.MemoryLimit)
	case "storeusage":
		in.readLimit(e, &in.usage.Store)
	case "tempusage":
		in.readLimit(e, &in.usage.Temp)
	case "policyentry":
		in.policies.add(e, parent.is("defaultEntry"))
	case "compositequeue", "compositetopic", "virtualtopic":
		in.virtuals = append(in.virtuals, e)
	case "destinations":
		in.precreated = append(in.precreated, e.children...)
	case "transportconnector":
		in.readConnector(e)
	case "redeliveryplugin":
		in.readRedeliveryPlugin(e)
	case "discardingdlqbrokerplugin":
		in.readDiscardingPlugin(e)
	case "simpleauthenticationplugin":
		in.readSimpleLogins(e)
	case "jaasauthenticationplugin", "jaasdualauthenticationplugin":
		in.readJAASLogins(e)
	case "authorizationplugin":
		in.readAuthorization(e)
	case "destinationpolicy", "policymap", "policyentries", "defaultentry", "plugins", "transportconnectors", "networkconnectors",
		"destinationinterceptors", "virtualdestinationinterceptor", "virtualdestinations":
	default:
		e.used = used
		return false
	}
	return true
}

func (in *importer) readLimit(e *element, limit **limits.Size) {
	if size := in.size(e, "limit"); size != nil {
		if *limit != nil {
			in.refuse(e, "a second limit for <%s>; keep one", e.name)
		}
		*limit = size
	}
}

func (in *importer) readBroker(e *element) {
	if in.broker != nil {
		in.refuse(e, "a second <broker>, after the one on %v; import one at a time", in.broker.Place)
	}
	in.broker = e
	const producers, consumers = "producerSystemUsagePortion", "consumerSystemUsagePortion"
	switch split := in.boolean(e, "splitSystemUsageForProducersConsumers"); {
	case split == nil:
	case !*split:
		e.attribute("splitSystemUsageForProducersConsumers").omit("Sluice always keeps a share of memory for consumers")
	default:
		in.node.ProducerShare = valueOr(in.integer(e, producers, 1, 99), 60)
		if share := in.integer(e, consumers, 0, 100); share != nil && *share != 100-in.node.ProducerShare {
			e.attribute(consumers).omit("consumers get whatever --producer-share leaves")
		}
	}
	if in.on(e, "useMirroredQueues") {
		e.attribute("useMirroredQueues").lose(noMirrors)
	}
	if !valueOr(in.boolean(e, "useVirtualTopics"), true) {
		e.attribute("useVirtualTopics").omit("VirtualTopic.> always feeds the queues Consumer.*.VirtualTopic.>")
	}
}

// readWhenFull reads attributes that <systemUsage> and <policyEntry> share.
func (in *importer) readWhenFull(e *element, q *policy.Queue) {
	if fail := in.boolean(e, "sendFailIfNoSpace"); fail != nil {
		q.WhenFull = new("block")
		if *fail {
			q.WhenFull = new("fail")
		}
	}
	if timeout := in.millis(e, "sendFailIfNoSpaceAfterTimeout", 0); timeout != nil {
		q.FullTimeout = new(policy.Duration(*timeout))
	}
}

func (in *importer) document() (*policy.Document, error) {
	if in.broker != nil || !in.policies.empty() {
		in.everywhere.Priorities = new(false)
	}
	document, selectors := in.routes()
	document, err := document.With(policy.Change{Set: policy.Document{Usage: in.usage}})
	if err != nil {
		return nil, err
	}
	// No two layers have a key in common, so each can have patterns of its own.
	for _, l := range []layer{in.layerOf(in.policies, in.readEntry), in.layerOf(in.redeliveries, in.readRedelivery)} {
		if document, err = l.addTo(document, in.everywhere); err != nil {
			return nil, err
		}
	}
	in.checkForwardedDeadLetters(document)
	return document.With(policy.Change{Set: policy.Document{Queues: selectors}})
}
