package policy

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

// Key is one optional setting of a T, which is a Usage, a Queue, a Route, a Quota, an Allowance or a Schedule.
type Key[T any] struct {
	// Name is the key in a file. A dot leads into a nested one, as in breaker.open_for.
	Name string
	Help string
	// Type names the kind of value for a help page: "size", "bool", "disk|memory" and so on.
	Type string

	field field[T]
	// algorithms lists those that read a quota's key. It is nil if all do.
	algorithms []limits.Algorithm
	// level is the first at which a replica can read the key.
	level codec.Level
}

// Flag is the key's name on the command line, such as breaker-open-for.
func (k Key[T]) Flag() string { return strings.NewReplacer("_", "-", ".", "-").Replace(k.Name) }

// Set gives the key in t the value that text spells. A list is separated by commas.
func (k Key[T]) Set(t *T, text string) error { return k.field.set(t, k.trim(text)) }

func (k Key[T]) trim(text string) string {
	if k.Type == textKind {
		return text
	}
	return strings.TrimSpace(text)
}

// Get spells the key's value in t, if it has one, in a way that Set reads back.
func (k Key[T]) Get(t *T) (text string, ok bool) { return k.field.get(t) }

// field hides the type of a key's value, so that one table can hold them all.
type field[T any] interface {
	set(t *T, text string) error
	get(t *T) (string, bool)
	// respell is what get would give after set.
	respell(text string) (string, error)
	unset(t *T)
	// overlay copies the value, if from has one.
	overlay(to, from *T)
}

type typedField[T, V any] struct {
	notation notation[V]
	in       func(*T) **V
}

func key[T, V any](name string, n notation[V], in func(*T) **V, help string) Key[T] {
	return Key[T]{Name: name, Help: help, Type: n.name, field: typedField[T, V]{n, in}}
}

func (f typedField[T, V]) set(t *T, text string) error {
	value, err := f.notation.parse(text)
	if err == nil {
		*f.in(t) = &value
	}
	return err
}

func (f typedField[T, V]) get(t *T) (string, bool) {
	if value := *f.in(t); value != nil {
		return f.notation.format(*value), true
	}
	return "", false
}

func (f typedField[T, V]) respell(text string) (string, error) {
	value, err := f.notation.parse(text)
	if err != nil {
		return "", err
	}
	return f.notation.format(value), nil
}

func (f typedField[T, V]) unset(t *T) { *f.in(t) = nil }

func (f typedField[T, V]) overlay(to, from *T) {
	if value := *f.in(from); value != nil {
		*f.in(to) = value
	}
}

// table is all the keys of a T, in the order in which they are written.
type table[T any] []Key[T]

func (keys table[T]) overlay(to, from *T) {
	for _, k := range keys {
		k.field.overlay(to, from)
	}
}

// find looks a key up however it is typed. Its error also offers the names in others, which
// the caller has already ruled out.
func (keys table[T]) find(name string, others ...string) (Key[T], error) {
	folded, known := fold(name), make([]string, len(keys))
	for i, k := range keys {
		if fold(k.Name) == folded {
			return k, nil
		}
		known[i] = k.Name
	}
	return Key[T]{}, unknownKey(name, append(known, others...))
}

func (keys table[T]) unset(t *T, name string) error {
	k, err := keys.find(name)
	if err == nil {
		k.field.unset(t)
	}
	return err
}

func unknownKey(name string, known []string) error {
	if guess, ok := closest(name, known); ok {
		return fmt.Errorf("unknown key %.60q; did you mean %s?", name, guess)
	}
	return fmt.Errorf("unknown key %.60q; the keys here are %s", name, strings.Join(known, ", "))
}

// fold drops the differences between max_attempts, Max-Attempts and maxAttempts. Apply meets
// keys as they were typed, so fold asks no Unicode table: keys are ASCII, and these are all the
// letters whose lower case is.
func fold(word string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '_' || r == '-' || r == '.' || r == ' ':
			return -1
		case 'A' <= r && r <= 'Z':
			return r - 'A' + 'a'
		case r == '\u0130': // a capital I with a dot
			return 'i'
		case r == '\u212a': // the sign for kelvin
			return 'k'
		}
		return r
	}, word)
}

// closest is the first of the known words that the fewest slips of the hand turn into word.
// It only words an error, so it may know the case of any letter.
func closest(word string, known []string) (guess string, ok bool) {
	const maxSlips = 3
	word = fold(strings.ToLower(word))
	best := min(len(word)/4+1, maxSlips) + 1
	for _, candidate := range known {
		folded := fold(strings.ToLower(candidate))
		if len(word) > len(folded)+maxSlips {
			continue
		}
		if slips := levenshtein.ComputeDistance(word, folded); slips < best {
			guess, best, ok = candidate, slips, true
		}
	}
	return guess, ok
}
