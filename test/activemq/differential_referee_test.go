//go:build activemq

package activemq

import (
	"maps"
	"slices"
	"strings"
)

// A referee lets through the instructions that can run and have one right outcome. Chance
// decides which of two consumers gets a message, or which of two queues is read first, so
// it keeps a program from depending on such things. It sees to drawn and shrunk programs alike.
type referee struct {
	program []instruction
	// reorders says that the brokers may choose different orders, so consumers must take all or nothing.
	reorders bool
	players  map[string]*player
}

// A player is a connected client.
type player struct {
	stomp, inTransaction bool
	mode, version        string
	readers              map[string]*reader
}

// A reader is a consumer, with the options that it subscribed with.
type reader struct {
	fields
	// drained says that nothing has happened since it took all that it could.
	drained bool
	// A closed reader keeps its messages until its client's transaction ends.
	closed bool
}

func newReferee(reorders bool) *referee {
	return &referee{reorders: reorders, players: map[string]*player{}}
}

// refereed returns what can run of a program.
func refereed(program []instruction) *referee {
	r := newReferee(slices.ContainsFunc(program, func(in instruction) bool { return in.options.has("JMSXGroupID") || selectsFromAQueue(in) }))
	for _, in := range program {
		r.offer(in)
	}
	return r
}

const auditor = "audit"

// audited returns the program with an ending that shows what is left in every queue.
func (r *referee) audited() []instruction {
	for _, name := range slices.Sorted(maps.Keys(r.players)) {
		r.offer(instruction{verb: "quit", client: name})
	}
	r.program = append(r.program, instruction{"jms", auditor, fields{"mode": "auto"}})
	for _, queue := range []string{plainQueue + "," + otherQueue, virtualQueue, deadLetters} {
		r.program = append(r.program,
			instruction{"subscribe", auditor, fields{"as": queue, "from": queue, "selector": "program = '$'"}},
			instruction{"take", auditor, fields{"as": queue}})
	}
	return append(r.program, instruction{verb: "quit", client: auditor})
}

func (r *referee) offer(in instruction) {
	in.options = maps.Clone(in.options)
	if !r.admits(in) {
		return
	}
	r.program = append(r.program, in)
	if in.verb != "take" {
		for c := range r.readers {
			c.drained = false
		}
	}
}

func (r *referee) readers(yield func(*reader) bool) {
	for _, p := range r.players {
		for _, c := range p.readers {
			if !yield(c) {
				return
			}
		}
	}
}

// admits reports whether an instruction may come next, and if so notes its effect. It drops
// the options that the client cannot use.
func (r *referee) admits(in instruction) bool {
	p, o := r.players[in.client], in.options
	if in.verb == "jms" || in.verb == "stomp" {
		if p == nil {
			r.players[in.client] = &player{
				stomp: in.verb == "stomp", mode: o["mode"], version: o["version"],
				inTransaction: o["mode"] == "transacted", readers: map[string]*reader{},
			}
		}
		return p == nil
	}
	if p == nil {
		return false
	}
	for _, d := range chosenDifferences {
		if d.avoid != nil && d.avoid(p, in) {
			return false
		}
	}
	switch in.verb {
	case "send":
		if !p.stomp {
			delete(o, "expires")
		}
		return !p.stomp || o["form"] != "map"
	case "subscribe":
		return r.subscribes(p, o)
	case "take", "ack", "nack", "close":
		c := p.readers[o["as"]]
		return c != nil && !c.closed && r.reads(p, c, in)
	case "browse":
		return strings.HasPrefix(o["from"], "queue") && isSingle(o["from"]) && p.version != "1.0"
	case "begin":
		was := p.inTransaction
		p.inTransaction = was || p.stomp
		return p.stomp && !was
	case "commit", "rollback":
		was := p.inTransaction
		p.inTransaction = was && !p.stomp
		maps.DeleteFunc(p.readers, func(_ string, c *reader) bool { return c.closed })
		return was
	case "recover":
		return p.mode == "client" || p.mode == "individual"
	case "quit", "drop":
		if p.stomp || in.verb == "drop" {
			r.drain(in.client, slices.Sorted(maps.Keys(p.readers))...)
		}
		delete(r.players, in.client)
	}
	return true
}

func (r *referee) subscribes(p *player, o fields) bool {
	if !p.stomp {
		delete(o, "ack")
	} else if o["prefetch"] == "0" || !r.keepsOrder(o["from"]) {
		delete(o, "prefetch")
	}
	// ActiveMQ 5.17 may give such a subscriber what its queues already hold only when the next message comes.
	if p.stomp && strings.HasPrefix(o["from"], "queue") && !isSingle(o["from"]) &&
		slices.ContainsFunc(r.program, func(in instruction) bool { return in.verb == "send" }) {
		return false
	}
	rivals := 0
	for c := range r.readers {
		if !shareAQueue(c.fields["from"], o["from"]) {
			continue
		}
		if rivals++; rivals > 1 || c.closed || !standsIn(o, c.fields) {
			return false
		}
	}
	for name, c := range p.readers {
		if name == o["as"] || c.has("durable") && o.has("durable") {
			return false
		}
	}
	p.readers[o["as"]] = &reader{fields: o}
	return true
}

// standsIn reports whether a second consumer of a queue gets only what the first cannot.
func standsIn(second, first fields) bool {
	if !isSingle(first["from"] + second["from"]) {
		return false
	}
	if first.has("exclusive") || second.has("exclusive") {
		return first.has("exclusive") && second["rank"] <= first["rank"]
	}
	return second["rank"] < first["rank"] && !first.has("prefetch")
}

func (r *referee) reads(p *player, c *reader, in instruction) bool {
	o, ordered := in.options, r.keepsOrder(c.fields["from"])
	switch in.verb {
	case "take":
		if !ordered {
			delete(o, "limit")
		}
		was := c.drained
		c.drained = was || !o.has("limit")
		return !was
	case "close":
		if p.stomp {
			r.drain(in.client, o["as"])
		}
		if c.closed = true; !p.inTransaction {
			delete(p.readers, o["as"])
		}
		return true
	}
	if !p.stomp {
		return in.verb == "ack" && (p.mode == "client" || p.mode == "individual")
	}
	if in.verb == "nack" && p.version == "1.0" { // which has none
		return false
	}
	if c.fields["ack"] == "client" && !ordered {
		delete(o, "oldest")
		return in.verb == "ack"
	}
	return c.fields["ack"] != "auto"
}

// drain has readers take all that they can. When a client leaves without saying what it saw,
// the outcome would otherwise depend on how far ahead the broker had sent.
func (r *referee) drain(client string, readers ...string) {
	for _, name := range readers {
		r.offer(instruction{"take", client, fields{"as": name}})
	}
}

func (r *referee) keepsOrder(source string) bool { return !r.reorders && isSingle(source) }

func selectsFromAQueue(in instruction) bool {
	return in.verb == "subscribe" && in.options.has("selector") && strings.HasPrefix(in.options["from"], "queue")
}

func isSingle(source string) bool { return !strings.ContainsAny(source, "*>,") }

func shareAQueue(a, b string) bool {
	covers := func(source, queue string) bool {
		return strings.Contains(strings.Replace(source, "queue://$.q.*", plainQueue+","+otherQueue, 1), queue)
	}
	return slices.ContainsFunc([]string{plainQueue, otherQueue, virtualQueue}, func(q string) bool { return covers(a, q) && covers(b, q) })
}
