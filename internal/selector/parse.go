package selector

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// shape is what the grammar knows of an expression's value.
type shape uint8

const (
	scalar   shape = iota // a number or text
	logical               // a truth value
	named                 // whatever a message has
	nullWord              // the keyword NULL
)

// term is a part of a selector that has been read.
type term struct {
	eval  expression
	shape shape
}

// parser has a method for each level of precedence, loosest first. After the first error
// it sees only the end, so every method returns soon and none needs to check.
type parser struct {
	dialect
	tokens []token
	depth  int
	// patterns is the size of the patterns so far.
	patterns int
	err      error
}

func parse(source string, d dialect) (expression, error) {
	if strings.HasPrefix(source, "hyphenated_properties:") {
		return nil, errors.New("only ActiveMQ Artemis has hyphenated_properties; put a name with a hyphen in double quotes")
	}
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := parser{dialect: d, tokens: tokens}
	whole := p.or()
	if p.tokens[0].class != end {
		p.fail("expected AND, OR or the end")
	}
	condition := p.condition(whole)
	return condition, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("%s at byte %d", fmt.Sprintf(format, args...), p.tokens[0].offset)
	}
	p.tokens = p.tokens[len(p.tokens)-1:]
}

// take consumes the next token if it is one of symbols, and returns it; otherwise "".
func (p *parser) take(symbols ...string) string {
	next := p.tokens[0]
	if next.class != symbol || !slices.Contains(symbols, next.text) {
		return ""
	}
	p.tokens = p.tokens[1:]
	return next.text
}

func (p *parser) expect(symbol string) {
	if p.take(symbol) == "" {
		p.fail("expected %s", symbol)
	}
}

func (p *parser) nested(level func() term) term {
	if p.depth == maxDepth {
		p.fail("more than %d levels of nesting", maxDepth)
		return term{}
	}
	p.depth++
	defer func() { p.depth-- }()
	return level()
}

// condition is t where a truth value belongs.
func (p *parser) condition(t term) expression {
	switch d := p.dialect; t.shape {
	case named:
		return func(f Fields) Value { return d.truth(t.eval(f)) }
	case scalar:
		p.fail("a number or text is no condition; expected a comparison")
	}
	return t.eval
}

func (p *parser) or() term  { return p.junction("OR", p.and) }
func (p *parser) and() term { return p.junction("AND", p.not) }

func (p *parser) junction(separator string, level func() term) term {
	first := level()
	if p.take(separator) == "" {
		return first
	}
	conditions := []expression{p.condition(first), p.condition(level())}
	for p.take(separator) != "" {
		conditions = append(conditions, p.condition(level()))
	}
	return term{junction(separator == "OR", conditions...), logical}
}

// not covers a whole comparison, as JMS says. ActiveMQ's covers only the name after it, so that
// NOT a = 1 matches nothing there.
func (p *parser) not() term {
	if p.take("NOT") != "" {
		return term{negation(p.condition(p.nested(p.not))), logical}
	}
	return p.equality()
}

func (p *parser) equality() term {
	left := p.relation()
	for op := p.take("=", "<>", "IS"); op != ""; op = p.take("=", "<>", "IS") {
		if op == "IS" {
			subject, negated := left.eval, p.take("NOT") != ""
			p.expect("NULL")
			left = term{func(f Fields) Value { return Bool((subject(f).kind == null) != negated) }, logical}
		} else {
			left = p.compared(op, left, p.relation())
		}
	}
	return left
}

func (p *parser) compared(op string, left, right term) term {
	switch {
	case left.shape == nullWord || right.shape == nullWord:
		p.fail("nothing compares with NULL; expected IS NULL or IS NOT NULL")
	case op != "=" && op != "<>" && (left.shape == logical || right.shape == logical):
		p.fail("%s does not compare truth values; expected a number before and after it", op)
	}
	return term{p.comparison(op, left.eval, right.eval), logical}
}

func (p *parser) relation() term {
	left := p.sum()
	if op := p.take("<", "<=", ">", ">="); op != "" {
		return p.compared(op, left, p.sum())
	}
	negated := p.take("NOT") != ""
	var test expression
	switch p.take("BETWEEN", "IN", "LIKE") {
	case "BETWEEN":
		low := p.sum()
		p.expect("AND")
		return term{p.between(left.eval, low.eval, p.sum().eval, negated), logical}
	case "IN":
		test = p.in(left.eval)
	case "LIKE":
		test = p.like(left.eval)
	default:
		if negated {
			p.fail("expected BETWEEN, IN or LIKE")
		}
		return left
	}
	if negated {
		test = negation(test)
	}
	return term{test, logical}
}

func (p *parser) in(subject expression) expression {
	p.expect("(")
	set := map[string]bool{p.text(): true}
	for p.take(",") != "" {
		set[p.text()] = true
	}
	p.expect(")")
	return oneOf(subject, set)
}

func (p *parser) like(subject expression) expression {
	pattern, escape := p.text(), ""
	if p.take("ESCAPE") != "" {
		if escape = p.text(); utf8.RuneCountInString(escape) != 1 {
			p.fail("expected one character after ESCAPE")
		}
	}
	if !p.affords(len(pattern) + 1) {
		return nil
	}
	matcher, err := compileLike(pattern, escape)
	if err != nil {
		p.fail("%v", err)
	}
	return like(subject, matcher)
}

// affords counts a pattern against maxPatterns.
func (p *parser) affords(size int) bool {
	if p.patterns += size; p.patterns > maxPatterns {
		p.fail("the patterns are longer than %d bytes in all; use IN or =", maxPatterns)
	}
	return p.err == nil
}

func (p *parser) text() string {
	next := p.tokens[0]
	if next.value.kind != text {
		p.fail("expected a string in single quotes")
		return ""
	}
	p.tokens = p.tokens[1:]
	return next.value.text
}

func (p *parser) sum() term     { return p.operations(p.product, "+", "-") }
func (p *parser) product() term { return p.operations(p.operand, "*", "/", "%") }

func (p *parser) operations(level func() term, operators ...string) term {
	first := level()
	var steps []step
	for op := p.take(operators...); op != ""; op = p.take(operators...) {
		steps = append(steps, step{op, level().eval})
	}
	if len(steps) == 0 {
		return first
	}
	return term{p.arithmetic(first.eval, steps...), scalar}
}

func (p *parser) operand() term {
	switch p.take("(", "+", "-", "NOT", "NULL") {
	case "(":
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	case "+":
		return p.nested(p.operand)
	case "-":
		return term{p.arithmetic(constant(Int(0)), step{"-", p.nested(p.operand).eval}), scalar}
	case "NOT":
		return term{negation(p.condition(p.nested(p.operand))), logical}
	case "NULL":
		return term{constant(Value{}), nullWord}
	}
	next := p.tokens[0]
	switch {
	case next.class != literal && next.class != identifier:
		p.fail("expected a name or a value")
		return term{}
	case next.class == identifier && p.tokens[1].text == "(":
		return p.nested(p.call)
	case (strings.EqualFold(next.text, "XPATH") || strings.EqualFold(next.text, "XQUERY")) && p.tokens[1].value.kind == text:
		p.fail("a selector cannot read the body; have the sender set a property in place of %s", next.text)
		return term{}
	}
	p.tokens = p.tokens[1:]
	switch name := next.name(); {
	case next.class == identifier:
		return term{func(f Fields) Value { return f(name) }, named}
	case next.value.kind == boolean:
		return term{constant(next.value), logical}
	default:
		return term{constant(next.value), scalar}
	}
}
