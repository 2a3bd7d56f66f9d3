//go:build activemq

package activemq

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// An instruction is one step of a random program, which testdata/client6/Interpreter.java
// carries out. In its options $ stands for a word that is new in each run.
type instruction struct {
	verb, client string
	options      fields
}

// fields are the options of an instruction, or what a client sees of a message.
type fields map[string]string

func (f fields) has(name string) bool {
	_, ok := f[name]
	return ok
}

func (f fields) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		value := f[name]
		if value == "" || strings.ContainsAny(value, " '") {
			value = strconv.Quote(value)
		}
		words = append(words, name+"="+value)
	}
	return strings.Join(words, " ")
}

func (in instruction) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s: %s %s", in.client, in.verb, in.options))
}

const (
	plainQueue   = "queue://$.q.a"
	otherQueue   = "queue://$.q.b c@d"
	virtualQueue = "queue://Consumer.a.VirtualTopic.$"
	plainTopic   = "topic://$.t.a"
	otherTopic   = "topic://$.t.b"
	virtualTopic = "topic://VirtualTopic.$"
	deadLetters  = "queue://ActiveMQ.DLQ"
)

// A theme is where a program sends and what it reads. Few names make its steps meet.
type theme struct{ targets, sources []string }

var themes = []theme{
	{[]string{plainQueue}, []string{plainQueue}},
	{[]string{plainTopic}, []string{plainTopic}},
	{[]string{virtualTopic, virtualQueue}, []string{virtualQueue, virtualTopic}},
	{
		[]string{plainQueue, otherQueue, plainQueue + "," + otherQueue},
		[]string{plainQueue, otherQueue, "queue://$.q.*", plainQueue + "," + otherQueue},
	},
	{
		[]string{plainTopic, otherTopic, plainQueue + "," + plainTopic},
		[]string{plainTopic, otherTopic, "topic://$.t.>", plainQueue},
	},
}

var randomSelectors = []string{
	"colour = 'red'", "colour <> 'red'", "colour IS NULL", "colour LIKE 'b%' OR amount > 5", "amount BETWEEN 2 AND 7",
	"NOT (amount < 5)", "JMSPriority > 4", "JMSCorrelationID = 'c1' OR JMSType = 'order'", "colour + 'x' = 'redx'",
}

// A dealer draws instructions with no regard for whether they can run.
type dealer struct {
	*rand.Rand
	theme
	// ActiveMQ keeps no order between delivery modes, so a program has one.
	persistent, grouped bool
	drawn               int
}

// drawProgram returns the same program for the same seed.
func drawProgram(seed uint64) []instruction {
	const length = 30
	r := rand.New(rand.NewPCG(seed, 0))
	d := &dealer{Rand: r, theme: themes[r.IntN(len(themes))], persistent: r.IntN(4) > 0, grouped: r.IntN(5) == 0}
	for rules := newReferee(d.grouped); ; rules.offer(d.draw()) {
		if len(rules.program) >= length {
			return rules.program
		}
	}
}

func (d *dealer) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// sometimes sets an option to one of its values, once in so many times.
func (d *dealer) sometimes(options fields, times int, name string, values ...string) {
	if d.IntN(times) == 0 {
		options[name] = d.pick(values...)
	}
}

func (d *dealer) draw() instruction {
	d.drawn++
	o := fields{}
	verb := d.pick("jms", "jms", "jms", "stomp", "stomp", "send", "send", "send", "send", "send", "send",
		"subscribe", "subscribe", "subscribe", "take", "take", "take", "take", "take", "take", "take", "take",
		"ack", "ack", "ack", "ack", "ack", "ack", "nack", "nack", "nack", "close", "close", "begin", "commit", "commit", "commit",
		"rollback", "rollback", "recover", "recover", "browse", d.pick("unsubscribe", "quit", "drop"))
	switch verb {
	case "jms":
		o["mode"] = d.pick("auto", "client", "individual", "transacted")
		d.sometimes(o, 4, "redeliveries", "0", "1")
		d.sometimes(o, 6, "compress", "true")
	case "stomp":
		o["version"] = d.pick("1.0", "1.1", "1.2")
	case "send":
		d.message(o)
	case "subscribe":
		o["as"], o["from"], o["ack"] = d.pick("x", "y"), d.pick(d.sources...), d.pick("auto", "client", "client-individual")
		d.sometimes(o, 4, "selector", randomSelectors...)
		d.sometimes(o, 4, "prefetch", "0", "1", "3")
		if strings.HasPrefix(o["from"], "topic") {
			d.sometimes(o, 2, "durable", "d")
			d.sometimes(o, 6, "noLocal", "true")
		} else {
			d.sometimes(o, 4, "exclusive", "true")
			d.sometimes(o, 4, "rank", "1", "2")
		}
	case "take":
		o["as"] = d.pick("x", "y")
		d.sometimes(o, 3, "limit", "1", "2")
	case "ack", "nack":
		o["as"] = d.pick("x", "y")
		d.sometimes(o, 2, "oldest", "true")
	case "close":
		o["as"] = d.pick("x", "y")
	case "unsubscribe":
		o["durable"] = "d"
	case "browse":
		o["from"] = d.pick(d.sources...)
		d.sometimes(o, 4, "selector", randomSelectors...)
	}
	return instruction{verb, d.pick("a", "b"), o}
}

func (d *dealer) message(o fields) {
	o["to"], o["label"], o["program"] = d.pick(d.targets...), fmt.Sprintf("m%03d", d.drawn), "$"
	o["form"], o["body"] = d.pick("text", "text", "text", "bytes", "map"), d.pick("hello", "hé 世", "")
	if d.persistent {
		o["persistent"] = "true"
	}
	if d.grouped {
		d.sometimes(o, 2, "JMSXGroupID", "g1", "g2")
	}
	if o.has("JMSXGroupID") {
		d.sometimes(o, 3, "JMSXGroupSeq", "1", "-1")
	}
	d.sometimes(o, 2, "colour", "red", "blue", "")
	d.sometimes(o, 2, "amount", "1", "5", "9")
	d.sometimes(o, 4, "priority", "0", "5", "9")
	d.sometimes(o, 5, "correlation-id", "c1", "")
	d.sometimes(o, 5, "type", "order", "")
	d.sometimes(o, 5, "reply-to", otherQueue, otherTopic)
	d.sometimes(o, 8, "ttl", "600000")
	if !o.has("ttl") {
		d.sometimes(o, 12, "expires", "1") // long past; only STOMP can say so
	}
}
