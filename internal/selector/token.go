package selector

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

type class uint8

const (
	end    class = iota
	symbol       // an operator, or a keyword in upper case
	identifier
	literal
)

type token struct {
	class  class
	text   string
	value  Value
	offset int
}

var (
	stringToken = regexp.MustCompile(`^'(?:[^']|'')*'`)
	quotedToken = regexp.MustCompile(`^"[^"]+"`)
	floatToken  = regexp.MustCompile(`^(?:(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)`)
	intToken    = regexp.MustCompile(`^(?:0[xX][[:xdigit:]]+|\d+)[lL]?`)
	wordToken   = regexp.MustCompile(`^[\pL_$][\pL\pN_$]*`)
	symbolToken = regexp.MustCompile(`^(?:<>|<=|>=|[-+*/%=<>(),])`)
)

// scan splits source into tokens, the last of which is the end.
func scan(source string) ([]token, error) {
	var tokens []token
	lastBreak := strings.LastIndexAny(source, "\n\r")
	for rest := source; ; {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		offset := len(source) - len(rest)
		// As in ActiveMQ, -- begins a comment only if a line break follows.
		if strings.HasPrefix(rest, "--") && offset < lastBreak {
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != '\n' && r != '\r' })
			continue
		}
		if comment, opened := strings.CutPrefix(rest, "/*"); opened {
			_, after, closed := strings.Cut(comment, "*/")
			if !closed {
				return nil, fmt.Errorf("the comment at byte %d has no */", offset)
			}
			rest = after
			continue
		}
		if rest == "" {
			return append(tokens, token{offset: offset}), nil
		}
		next, ok := firstToken(rest)
		if !ok {
			return nil, fmt.Errorf("cannot read %.20q at byte %d", rest, offset)
		}
		if next.name() != next.text && next.class == identifier && !beginsCondition(tokens) {
			return nil, fmt.Errorf("%.20s at byte %d is in double quotes, which are for a name; put text in single quotes", next.text, offset)
		}
		next.offset = offset
		tokens = append(tokens, next)
		rest = rest[len(next.text):]
	}
}

// beginsCondition reports whether the token after these may be the first of a condition or an argument.
func beginsCondition(before []token) bool {
	return len(before) == 0 || slices.Contains([]string{"AND", "OR", "NOT", "(", ","}, before[len(before)-1].text)
}

func firstToken(source string) (token, bool) {
	if s := stringToken.FindString(source); s != "" {
		return token{class: literal, text: s, value: Text(strings.ReplaceAll(s[1:len(s)-1], "''", "'"))}, true
	}
	if s := quotedToken.FindString(source); s != "" {
		return token{class: identifier, text: s}, true
	}
	if s := floatToken.FindString(source); s != "" {
		f, err := strconv.ParseFloat(s, 64)
		return token{class: literal, text: s, value: Float(f)}, err == nil
	}
	if s := intToken.FindString(source); s != "" {
		digits := strings.TrimRight(s, "lL")
		if digits == "9223372036854775808" { // too large until the minus before it is applied
			return token{class: literal, text: s, value: Float(1 << 63)}, true
		}
		n, err := strconv.ParseInt(digits, 0, 64)
		return token{class: literal, text: s, value: Int(n)}, err == nil
	}
	if s := wordToken.FindString(source); s != "" {
		return word(s), true
	}
	s := symbolToken.FindString(source)
	return token{class: symbol, text: s}, s != ""
}

func word(s string) token {
	// Keywords are ASCII; a few other letters have an ASCII capital, and are longer than it.
	if upper := strings.ToUpper(s); len(upper) == len(s) {
		switch upper {
		case "TRUE", "FALSE":
			return token{class: literal, text: s, value: Bool(upper == "TRUE")}
		case "NOT", "AND", "OR", "BETWEEN", "LIKE", "ESCAPE", "IN", "IS", "NULL":
			return token{class: symbol, text: upper}
		}
	}
	return token{class: identifier, text: s}
}

// name is that of an identifier, which may be in double quotes.
func (t token) name() string { return strings.Trim(t.text, `"`) }

// CheckHyphens refuses a selector that has a name such as content-type, which means a subtraction. That is
// the rule of JMS, and a filter that deletes must not follow it unasked.
func CheckHyphens(source string) error {
	source = strings.TrimPrefix(source, ConvertStrings)
	tokens, _ := scan(source) // Parse reports that
	for i := 2; i < len(tokens); i++ {
		a, minus, b := tokens[i-2], tokens[i-1], tokens[i]
		if a.class == identifier && a.name() == a.text && minus.text == "-" && b.class == identifier && b.offset == a.offset+len(a.text)+1 {
			return fmt.Errorf("the selector has %.80s at byte %d, which is a subtraction; put a header's name in double quotes, or spaces around a minus",
				source[a.offset:b.offset+len(b.text)], a.offset)
		}
	}
	return nil
}
