package selector

import (
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"
)

// parser has a method for each level of precedence, loosest first. After the first error
// it sees only the end, so every method returns soon and none needs to check.
type parser struct {
	tokens []token
	typing Typing
	depth  int
	// patterns is the length of the LIKE patterns so far.
	patterns int
	err      error
}

func parse(source string, typing Typing) (expression, error) {
	tokens, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := parser{tokens: tokens, typing: typing}
	condition := p.or()
	if p.tokens[0].class != end {
		p.fail("expected AND, OR or the end")
	}
	return condition, p.err
}

func (p *parser) fail(problem string) {
	if p.err == nil {
		p.err = fmt.Errorf("%s at byte %d", problem, p.tokens[0].offset)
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
		p.fail("expected " + symbol)
	}
}

func (p *parser) nested(level func() expression) expression {
	if p.depth == maxDepth {
		p.fail(fmt.Sprintf("more than %d levels of nesting", maxDepth))
		return nil
	}
	p.depth++
	defer func() { p.depth-- }()
	return level()
}

func (p *parser) or() expression  { return junction(true, p.list("OR", p.and)...) }
func (p *parser) and() expression { return junction(false, p.list("AND", p.not)...) }

func (p *parser) list(separator string, level func() expression) []expression {
	terms := []expression{level()}
	for p.take(separator) != "" {
		terms = append(terms, level())
	}
	return terms
}

func (p *parser) not() expression {
	if p.take("NOT") != "" {
		return negation(p.nested(p.not))
	}
	return p.predicate()
}

func (p *parser) predicate() expression {
	left := p.sum()
	if op := p.take("=", "<>", "<", "<=", ">", ">="); op != "" {
		return comparison(op, left, p.sum(), p.typing)
	}
	if p.take("IS") != "" {
		negated := p.take("NOT") != ""
		p.expect("NULL")
		return func(f Fields) Value { return Bool((left(f).kind == null) != negated) }
	}
	if p.take("NOT") != "" {
		test := p.test(left)
		if test == nil {
			p.fail("expected BETWEEN, IN or LIKE")
		}
		return negation(test)
	}
	if test := p.test(left); test != nil {
		return test
	}
	return left
}

// test reads BETWEEN, IN or LIKE, if one comes next.
func (p *parser) test(left expression) expression {
	switch p.take("BETWEEN", "IN", "LIKE") {
	case "BETWEEN":
		low := p.sum()
		p.expect("AND")
		return between(left, low, p.sum(), p.typing)
	case "IN":
		p.expect("(")
		set := map[string]bool{p.text(): true}
		for p.take(",") != "" {
			set[p.text()] = true
		}
		p.expect(")")
		return textTest(left, func(s string) bool { return set[s] })
	case "LIKE":
		pattern, escape := p.text(), ""
		if p.take("ESCAPE") != "" {
			if escape = p.text(); utf8.RuneCountInString(escape) != 1 {
				p.fail("expected one character after ESCAPE")
			}
		}
		if p.patterns += len(pattern) + 1; p.patterns > maxPatterns {
			p.fail("the LIKE patterns are longer than " + strconv.Itoa(maxPatterns) + " bytes in all; use IN or =")
			return left
		}
		matcher, err := like(pattern, escape)
		if err != nil {
			p.fail(err.Error())
		}
		return textTest(left, matcher.MatchString)
	}
	return nil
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

func (p *parser) sum() expression     { return p.operations(p.product, "+", "-") }
func (p *parser) product() expression { return p.operations(p.operand, "*", "/", "%") }

func (p *parser) operations(level func() expression, operators ...string) expression {
	first := level()
	var steps []step
	for op := p.take(operators...); op != ""; op = p.take(operators...) {
		steps = append(steps, step{op, level()})
	}
	return arithmetic(first, steps...)
}

func (p *parser) operand() expression {
	switch op := p.take("(", "+", "-", "NULL"); op {
	case "(":
		inner := p.nested(p.or)
		p.expect(")")
		return inner
	case "+", "-":
		return arithmetic(constant(Int(0)), step{op, p.nested(p.operand)})
	case "NULL":
		return constant(Value{})
	}
	next := p.tokens[0]
	if next.class != literal && next.class != identifier {
		p.fail("expected a name or a value")
		return nil
	}
	p.tokens = p.tokens[1:]
	if next.class == literal {
		return constant(next.value)
	}
	name := next.name()
	return func(f Fields) Value { return f(name) }
}
