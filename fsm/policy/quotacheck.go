package policy

import (
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/limits"
)

func (q Quota) check(place Place) error {
	algorithm := q.algorithm()
	if err := quotaKeys.checkFor(algorithm, place, &q); err != nil {
		return err
	}
	switch {
	case algorithm == limits.Breaker:
		if key, err := q.Breaker.check(); err != nil {
			return &problem{place.at(key), err}
		}
	case algorithm == limits.Concurrency && q.Limit == nil:
		return place.errorf("a concurrency quota needs a limit; add one, such as 20")
	case algorithm != limits.Concurrency && q.Rate == nil:
		return place.errorf("a %s quota needs a rate; add one, such as 100/s", algorithm)
	case len(q.Plans) == 0 && !q.limitsAnything():
		return place.at(q.absolute()).errorf("a quota with no plans cannot admit nothing or everything; give a number above 0, or add plans")
	}
	if len(q.Plans) > maxPlans {
		return place.errorf("it has %d plans; use at most %d, and overrides for single keys", len(q.Plans), maxPlans)
	}
	if err := q.checkPeriod(place, q.Allowance); err != nil {
		return err
	}
	for at, a := range q.exceptions(place) {
		if err := q.checkException(at, a); err != nil {
			return err
		}
	}
	return nil
}

func (q Quota) limitsAnything() bool {
	rule := q.Rule("", "")
	return !rule.Closed() && !rule.Unlimited() || q.absolute() == ""
}

// checkException is for a plan or an override.
func (q Quota) checkException(place Place, a Allowance) error {
	switch key := place.Override; {
	case !q.Keyed() && place.Plan != "":
		return place.errorf("the quota has one counter for everyone; set per to key or user, or remove the plan")
	case !q.Keyed():
		return place.errorf("the quota has one counter for everyone; set per to key or user, or remove the override")
	case place.Plan != "" && q.algorithm() == limits.Breaker:
		return place.errorf("a breaker has no allowance for a plan to change; remove the plan")
	case place.Plan == "" && (key == "" || len(key) > destination.MaxLength || !utf8.ValidString(key)):
		return place.errorf("an override needs a key or user of 1 to %d bytes of UTF-8", destination.MaxLength)
	}
	return cmp.Or(overrideKeys.checkFor(q.algorithm(), place, &a), q.checkPeriod(place, a))
}

// checkPeriod sees that a rate suits the way in which the quota counts time.
func (q Quota) checkPeriod(place Place, a Allowance) error {
	switch {
	case a.Rate == nil || !a.Rate.Valid():
	case a.Rate.Calendar != 0 && q.algorithm() != limits.FixedWindow:
		return place.at("rate").errorf("a %s quota does not go by the calendar; set algorithm to fixed-window, or write a length such as %d/%s",
			q.algorithm(), a.Rate.Count, limits.FormatDuration(a.Rate.Per))
	case q.TimeZone != nil && a.Rate.Calendar == 0 && a.Rate.Per != 24*time.Hour:
		return place.at("rate").errorf("time_zone is for a day, a week or a month; write a rate such as %d/day, or remove time_zone", a.Rate.Count)
	}
	return nil
}

// checkFor is check, and also refuses a key that the algorithm would ignore.
func (keys table[T]) checkFor(algorithm limits.Algorithm, place Place, t *T) error {
	if err := keys.check(place, t); err != nil {
		return err
	}
	for _, k := range keys {
		if _, ok := k.Get(t); ok && !k.usedBy(algorithm) {
			return place.at(k.Name).errorf("a %s quota has no use for it; remove it, or set algorithm to %s",
				algorithm, strings.Join(words(k.algorithms), " or "))
		}
	}
	return nil
}
