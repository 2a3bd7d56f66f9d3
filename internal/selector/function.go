package selector

import (
	"regexp"
	"slices"
)

// call reads one of ActiveMQ's functions.
func (p *parser) call() (result term) {
	switch name := p.tokens[0].text; name {
	case "REGEX":
		p.tokens = p.tokens[2:]
		result = term{p.regex(), logical}
	case "REPLACE":
		p.tokens = p.tokens[2:]
		result = term{p.replace(), scalar}
	case "INLIST":
		p.tokens = p.tokens[2:]
		result = term{p.inList(), logical}
	default:
		p.fail("expected REGEX, REPLACE, or INLIST around MAKELIST or SPLIT, in place of the function %.40s", name)
	}
	p.expect(")")
	return result
}

// regex reads the arguments of REGEX(pattern, value), which searches any value as text.
func (p *parser) regex() expression {
	pattern := p.pattern()
	p.expect(",")
	subject := p.sum().eval
	return func(f Fields) Value {
		v := subject(f)
		return Bool(v.kind != null && pattern.MatchString(v.String()))
	}
}

// replace reads the arguments of REPLACE(text, pattern, replacement).
func (p *parser) replace() expression {
	subject := p.sum().eval
	p.expect(",")
	pattern := p.pattern()
	p.expect(",")
	replacement := p.text()
	if !p.affords(findAllCost + len(replacement)) {
		return nil
	}
	template, err := compileReplacement(replacement, pattern)
	if err != nil {
		p.fail("%v", err)
	}
	return func(f Fields) Value {
		if v := subject(f); v.kind == text {
			return replaceAll(v.text, pattern, template)
		}
		return Value{}
	}
}

// A list tells whether it has a value. Only INLIST takes one, so no Value is a list.
type list func(f Fields, wanted Value) Value

// inList reads the arguments of INLIST(list, value).
func (p *parser) inList() expression {
	var has list
	switch name := p.tokens[0].text; name {
	case "MAKELIST", "SPLIT":
		p.tokens = p.tokens[1:]
		if p.expect("("); name == "SPLIT" {
			has = p.split()
		} else {
			has = p.makeList()
		}
		p.expect(")")
	default:
		p.fail("expected MAKELIST or SPLIT")
	}
	p.expect(",")
	wanted := p.sum().eval
	return func(f Fields) Value { return has(f, wanted(f)) }
}

func (p *parser) makeList() list {
	members := []expression{p.sum().eval}
	for p.take(",") != "" {
		members = append(members, p.sum().eval)
	}
	return func(f Fields, wanted Value) Value {
		return Bool(wanted.kind != null && slices.ContainsFunc(members, func(member expression) bool { return member(f) == wanted }))
	}
}

// split reads the arguments of SPLIT(text, pattern) or SPLIT(text, pattern, limit).
func (p *parser) split() list {
	subject, limit := p.sum().eval, constant(Int(0))
	p.expect(",")
	pattern := p.pattern()
	p.affords(findAllCost)
	if p.take(",") != "" {
		limit = p.sum().eval
	}
	return func(f Fields, wanted Value) Value {
		v, n := subject(f), limit(f)
		if v.kind != text || n.kind != integer {
			return Value{}
		}
		parts, ok := split(v.text, pattern, n.integer)
		if !ok {
			return Value{}
		}
		return Bool(wanted.kind == text && slices.Contains(parts, wanted.text))
	}
}

// pattern reads a regular expression. It is a literal, so that its cost is known before any message is.
func (p *parser) pattern() *regexp.Regexp {
	source := p.text()
	if !p.affords(len(source) + 1) {
		return nil
	}
	pattern, size, err := compileRegex(source)
	if err != nil {
		p.fail("%v", err)
	}
	p.affords(max(size-len(source), 0)) // x{100} costs what it stands for
	return pattern
}
