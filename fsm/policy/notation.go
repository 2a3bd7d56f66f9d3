package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

// notation is how one kind of value is typed and written. Its parse is also its range check.
type notation[V any] struct {
	name   string
	parse  func(string) (V, error)
	format func(V) string
}

// maxListed bounds the quotas that one queue names for publishing, and again for delivery.
const maxListed = 16

var (
	size       = notation[limits.Size]{"size", limits.ParseSize, limits.Size.String}
	rate       = notation[limits.Rate]{"rate", limits.ParseRate, limits.Rate.String}
	ratio      = notation[limits.Ratio]{"ratio", limits.ParseRatio, limits.Ratio.String}
	duration   = notation[Duration]{"duration", parseDuration, Duration.String}
	period     = notation[Duration]{"duration", parsePeriod, Duration.String}
	boolean    = notation[bool]{"bool", parseBool, strconv.FormatBool}
	queueName  = notation[string]{"queue", parseQueueName, func(name string) string { return name }}
	headerName = notation[string]{"header", parseHeaderName, func(name string) string { return name }}
	nameList   = notation[[]string]{"names", parseNames, func(names []string) string { return strings.Join(names, ",") }}
	// amount is a count of requests or of bytes, so it may have a unit.
	amount  = notation[int64]{"int", parseAmount, formatInt}
	permits = notation[limits.Limit]{"int", parseLimit, limits.Limit.String}
)

func parseDuration(text string) (d Duration, err error) {
	err = d.UnmarshalText([]byte(text))
	return d, err
}

func parsePeriod(text string) (Duration, error) {
	d, err := parseDuration(text)
	if err == nil && d == 0 {
		return 0, errors.New("it cannot be 0; use a duration such as 30s")
	}
	return d, err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false; write one of those", text)
}

// parseQueueName allows an empty name, with which a pattern undoes a broader one.
func parseQueueName(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	return text, destination.Name(text).Check()
}

// parseHeaderName allows an empty name too.
func parseHeaderName(text string) (string, error) {
	unfit := func(r rune) bool {
		return r == ' ' || r == utf8.RuneError || !unicode.IsPrint(r) || unicode.Is(unicode.Quotation_Mark, r)
	}
	if len(text) > destination.MaxLength || strings.ContainsFunc(text, unfit) {
		return "", fmt.Errorf("%.40q is not the name of a header; write one of at most %d bytes, with no spaces or quotation marks in it",
			text, destination.MaxLength)
	}
	return text, nil
}

func separatesNames(r rune) bool { return r == ',' || unicode.IsSpace(r) }

func parseNames(text string) ([]string, error) {
	names := []string{}
	for name := range strings.FieldsFuncSeq(text, separatesNames) {
		if err := destination.Name(name).Check(); err != nil {
			return nil, err
		}
		if slices.Contains(names, name) {
			return nil, fmt.Errorf("%q is listed twice; remove one", name)
		}
		if names = append(names, name); len(names) > maxListed {
			return nil, fmt.Errorf("the list is too long; name at most %d quotas", maxListed)
		}
	}
	return names, nil
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

func integer(least, most int64) notation[int64] {
	parse := func(text string) (int64, error) { return parseInt(text, least, most) }
	return notation[int64]{"int", parse, formatInt}
}

func parseInt(text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d; write one in plain digits", text, least, most)
	}
	return n, nil
}

func parseAmount(text string) (int64, error) {
	if strings.ContainsFunc(text, unicode.IsLetter) {
		if n, err := limits.ParseSize(text); err == nil && n > 0 && n <= limits.MaxCount {
			return int64(n), nil
		}
	}
	return parseInt(text, 1, limits.MaxCount)
}

func parseLimit(text string) (limits.Limit, error) {
	for _, absolute := range [...]limits.Limit{0, limits.Unlimited} {
		if strings.ToLower(text) == absolute.String() {
			return absolute, nil
		}
	}
	n, err := parseAmount(text)
	return limits.Limit(n), err
}

func words[V ~string](choices []V) []string {
	all := make([]string, len(choices))
	for i, choice := range choices {
		all[i] = string(choice)
	}
	return all
}

func oneOf[V ~string](choices ...V) notation[V] {
	words := words(choices)
	parse := func(text string) (V, error) {
		if i := slices.IndexFunc(words, func(word string) bool { return fold(word) == fold(text) }); i >= 0 {
			return choices[i], nil
		}
		if guess, ok := closest(text, words); ok {
			return "", fmt.Errorf("%.40q is not a choice here; did you mean %s?", text, guess)
		}
		return "", fmt.Errorf("%.40q is not a choice here; use one of %s", text, strings.Join(words, ", "))
	}
	return notation[V]{strings.Join(words, "|"), parse, func(choice V) string { return string(choice) }}
}
