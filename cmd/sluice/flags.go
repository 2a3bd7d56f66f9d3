package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluicemq/sluice/internal/admin/typo"
	"github.com/sluicemq/sluice/limits"
)

const (
	// unbounded is the top of a count that only the cluster limits.
	unbounded = math.MaxInt32
	// maxWorkers is the top of a count of goroutines or connections.
	maxWorkers = 100_000
	// minDuration is the bottom of a duration that may not be 0.
	minDuration = time.Millisecond
)

// value is a flag that refuses a bad value as it is set, wherever that value came from.
type value struct {
	kind string
	// text is what was last set, and before that the default.
	text  string
	parse func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text = text
	return v.parse(text)
}

func sizeFlag[N int | int64](flags *pflag.FlagSet, into *N, name string, fallback, least, most N, help string) {
	*into = fallback
	flags.Var(&value{"size", limits.Size(fallback).String(), func(text string) error {
		size, err := limits.ParseSize(text)
		if err != nil {
			return err
		}
		if size < limits.Size(least) || size > limits.Size(most) {
			return fmt.Errorf("%v is out of range; use a size from %v to %v", size, limits.Size(least), limits.Size(most))
		}
		*into = N(size)
		return nil
	}}, name, help)
}

func intFlag[N int | int64](flags *pflag.FlagSet, into *N, name string, fallback, least, most N, help string) {
	*into = fallback
	flags.Var(&value{"int", fmt.Sprint(fallback), func(text string) error {
		n, err := parseInt(text, int64(least), int64(most))
		*into = N(n)
		return err
	}}, name, help)
}

func parseInt(text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, most)
	}
	return n, nil
}

// durationFlag takes a duration of at least least. A fallback of 0 means that there is none.
func durationFlag(flags *pflag.FlagSet, into *time.Duration, name string, fallback, least time.Duration, help string) {
	*into = fallback
	shown := ""
	if fallback > 0 {
		shown = limits.FormatDuration(fallback)
	}
	flags.Var(&value{"duration", shown, func(text string) (err error) {
		if *into, err = limits.ParseDuration(text); err == nil && *into < least {
			return fmt.Errorf("%.40q is too short; use at least %v", text, least)
		}
		return err
	}}, name, help)
}

func instantFlag(flags *pflag.FlagSet, into *time.Time, name, help string) {
	flags.Var(&value{"time", "", func(text string) (err error) {
		*into, err = limits.ParseInstant(text)
		return err
	}}, name, help)
}

func choice(set func(string), fallback string, choices ...string) pflag.Value {
	return &value{strings.Join(choices, "|"), fallback, func(text string) error {
		chosen := strings.ToLower(text)
		if !slices.Contains(choices, chosen) {
			return fmt.Errorf("%.40q is not a choice here; use %s", text, strings.Join(choices, " or "))
		}
		set(chosen)
		return nil
	}}
}

// placeUnknownFlag adds to the error for an unknown flag where in args it is, and the flag that was probably meant.
func placeUnknownFlag(flags *pflag.FlagSet, args []string, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	// Of a word with one dash, such as -count, pflag reports the letters from the unknown one on.
	name, letters := unknown.GetSpecifiedName(), unknown.GetSpecifiedShortnames()
	i := slices.IndexFunc(args, func(arg string) bool {
		if letters != "" {
			return strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && strings.HasSuffix(arg, letters)
		}
		return arg == "--"+name || strings.HasPrefix(arg, "--"+name+"=")
	})
	if i < 0 {
		return err
	}
	err = fmt.Errorf("%w (argument %d)", err, i+1)
	var known []string
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	guess, _, _ := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
	if !slices.Contains(known, guess) {
		if guess, ok = typo.Closest(guess, slices.Values(known)); !ok {
			return err
		}
	}
	return fmt.Errorf("%w; did you mean --%s?", err, guess)
}
