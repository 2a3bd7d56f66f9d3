package activemq

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/limits"
)

// Result is what a configuration comes to in Sluice.
type Result struct {
	Policy  *policy.Document `json:"policy"`
	Node    Node             `json:"node"`
	Omitted []Omission       `json:"omitted"`
}

// Node is the settings that each node takes for itself. Zero means that the file has none.
type Node struct {
	MemoryLimit *limits.Size `json:"memory_limit,omitempty"`
	// ProducerShare is a percentage of MemoryLimit.
	ProducerShare int64 `json:"producer_share,omitempty"`
}

// Import translates an activemq.xml, or a fragment of one. An error names its line.
func Import(file []byte) (*Result, error) {
	root, err := readXML(file)
	if err != nil {
		return nil, err
	}
	var in importer
	if !in.descend(root) {
		return nil, errors.New("the file has no <broker>, <systemUsage> or <policyEntry>; pass activemq.xml, or one of those elements from it")
	}
	document, err := in.document()
	if err = cmp.Or(in.err, err); err != nil {
		return nil, err
	}
	return &Result{Policy: document, Node: in.node, Omitted: omissions(root)}, nil
}

type importer struct {
	values
	node  Node
	usage policy.Usage
	// whenFull is the settings of systemUsage that hold for every queue.
	whenFull policy.Queue
	broker   *element
	// entries are the <policyEntry> elements, and fallback the one in <defaultEntry>.
	entries  []*element
	fallback *element
}

// descend takes up the elements that it knows among e's children, whichever of their usual
// parents a fragment leaves out, and reports whether there were any.
func (in *importer) descend(e *element) (found bool) {
	for _, c := range e.children {
		c.used = true
		switch strings.ToLower(c.name) {
		case "broker":
			in.readBroker(c)
		case "systemusage":
			in.readWhenFull(c, &in.whenFull)
		case "memoryusage":
			in.readLimit(c, &in.node.MemoryLimit)
		case "storeusage":
			in.readLimit(c, &in.usage.Store)
		case "tempusage":
			in.readLimit(c, &in.usage.Temp)
		case "policyentry":
			if e.is("defaultEntry") && in.fallback == nil {
				in.fallback = c
			} else {
				in.entries = append(in.entries, c)
			}
		case "destinationpolicy", "policymap", "policyentries", "defaultentry":
		case "beans":
			found = in.descend(c) || found
			continue
		default:
			c.used = false
			continue
		}
		found = true
		in.descend(c)
	}
	return found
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
		in.refuse(e, "a second <broker>, after the one on line %d; import one at a time", in.broker.line)
	}
	in.broker = e
	const producers, consumers = "producerSystemUsagePortion", "consumerSystemUsagePortion"
	switch split := in.boolean(e, "splitSystemUsageForProducersConsumers"); {
	case split == nil:
	case !*split:
		e.attribute("splitSystemUsageForProducersConsumers").omit("Sluice always keeps a share of memory for consumers")
	default:
		in.node.ProducerShare = *cmp.Or(in.integer(e, producers, 1, 99), new(int64(60)))
		if share := in.integer(e, consumers, 0, 100); share != nil && *share != 100-in.node.ProducerShare {
			e.attribute(consumers).omit("consumers get whatever --producer-share leaves")
		}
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
	if ms := in.integer(e, "sendFailIfNoSpaceAfterTimeout", 0, limits.MaxDuration.Milliseconds()); ms != nil {
		q.FullTimeout = new(policy.Duration(time.Duration(*ms) * time.Millisecond))
	}
}

// YAML writes a file for `sluice apply`, with the node settings and omissions as comments.
func (r *Result) YAML() []byte {
	var out bytes.Buffer
	out.Write(r.Policy.YAML())
	if r.Node != (Node{}) {
		command := []string{"sluice serve"}
		if r.Node.MemoryLimit != nil {
			command = append(command, "--memory-limit "+r.Node.MemoryLimit.String())
		}
		if r.Node.ProducerShare > 0 {
			command = append(command, fmt.Sprint("--producer-share ", r.Node.ProducerShare))
		}
		fmt.Fprintf(&out, "\n# Start each node with:\n#   %s\n", strings.Join(command, " "))
	}
	if len(r.Omitted) > 0 {
		out.WriteString("\n# Not carried over:\n")
	}
	for _, o := range r.Omitted {
		fmt.Fprintf(&out, "#   line %d: %s: %s\n", o.Line, o.Setting, o.Reason)
	}
	return out.Bytes()
}
