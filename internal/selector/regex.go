package selector

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

const (
	// maxRescan bounds a text's length times its matches: the search for each may read to the end.
	maxRescan = 256 << 10
	// findAllCost is what a function that keeps every match counts against maxPatterns, besides its pattern.
	findAllCost = 32
)

var (
	escapeSequence = regexp.MustCompile(`(?s)\\.`)
	// Go would read Java's [a[b]] and [a&&b] as something else.
	classOfClasses = regexp.MustCompile(`\[[^\]]*(?:\[|&&)`)
	// replacementPart is an escaped character, a group's number or name, or any other character.
	replacementPart = regexp.MustCompile(`(?s)\\(.)|\$(\d)|\$\{(\w+)\}|.`)
)

// compileRegex reads the part of Java's syntax that needs no backtracking. The size is in instructions.
func compileRegex(source string) (_ *regexp.Regexp, size int, _ error) {
	if classOfClasses.MatchString(escapeSequence.ReplaceAllString(source, "x")) {
		return nil, 0, errors.New("a character class holds another, or &&; list its characters")
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, 0, fmt.Errorf("%w (there are no lookarounds, backreferences or possessive quantifiers)", err)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, 0, err
	}
	pattern, err := regexp.Compile(source)
	return pattern, len(program.Inst), err
}

// compileReplacement turns Java's replacement text into a template for Regexp.Expand.
func compileReplacement(replacement string, pattern *regexp.Regexp) (string, error) {
	var template strings.Builder
	for _, part := range replacementPart.FindAllStringSubmatch(replacement, -1) {
		whole, escaped, number, name := part[0], part[1], part[2], part[3]
		group, err := strconv.Atoi(number)
		switch {
		case escaped != "":
			template.WriteString(strings.ReplaceAll(escaped, "$", "$$"))
		case err == nil && group <= pattern.NumSubexp(), pattern.SubexpIndex(name) >= 0:
			template.WriteString("${" + number + name + "}")
		case whole[0] == '$' || whole == `\`:
			return "", fmt.Errorf("%s in the replacement is no group of the pattern; put a backslash before it", whole)
		default:
			template.WriteString(whole)
		}
	}
	return template.String(), nil
}

// findAll returns where the pattern and its groups match, or false if that costs more than maxRescan.
func findAll(s string, pattern *regexp.Regexp) (matches [][]int, ok bool) {
	most := maxRescan / max(len(s), 1)
	if _, literal := pattern.LiteralPrefix(); literal && pattern.NumSubexp() == 0 {
		most = len(s) + 1
	}
	matches = pattern.FindAllStringSubmatchIndex(s, most+1)
	return matches, len(matches) <= most
}

func replaceAll(s string, pattern *regexp.Regexp, template string) Value {
	matches, ok := findAll(s, pattern)
	if !ok {
		return Value{}
	}
	var out []byte
	done := 0
	for _, match := range matches {
		if out = pattern.ExpandString(append(out, s[done:match[0]]...), template, s, match); len(out) > maxText {
			return Value{}
		}
		done = match[1]
	}
	return Text(string(out) + s[done:])
}

// split is Java's String.split: a limit above 0 is the most parts, and 0 drops the empty ones at the end.
func split(s string, pattern *regexp.Regexp, limit int64) (parts []string, ok bool) {
	matches, ok := findAll(s, pattern)
	done := 0
	for _, match := range matches {
		if match[1] > 0 && int64(len(parts))+1 != limit {
			parts, done = append(parts, s[done:match[0]]), match[1]
		}
	}
	parts = append(parts, s[done:])
	for limit == 0 && done > 0 && len(parts) > 0 && parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return parts, ok
}
