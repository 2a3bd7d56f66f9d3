package http

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/admin/typo"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// query reads a request's parameters. The first bad one stays in err, so a route reads them
// all and checks once.
type query struct {
	url.Values
	err error
}

// repeatable lists the parameters that may be given more than once.
var repeatable = []string{"header", "trusted"}

// perQuota ends the name of a parameter that is for one of several quotas, as key.user is.
const perQuota = ".NAME"

// generic is a parameter's name as a route lists it.
func generic(name string) string {
	if base, _, qualified := strings.Cut(name, "."); qualified {
		return base + perQuota
	}
	return name
}

// qualified lists in order the quotas for which a parameter is given.
func (q *query) qualified(base string) (quotas []string) {
	for _, name := range slices.Sorted(maps.Keys(q.Values)) {
		if quota, is := strings.CutPrefix(name, base+"."); is {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// parseQuery reads the parameters of a request for the route.
func (rt route) parseQuery(raw string) (*query, error) {
	values, position := url.Values{}, 0
	for pair := range strings.SplitSeq(raw, "&") {
		if pair == "" {
			continue
		}
		position++
		escaped, _, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(escaped)
		if err != nil {
			name = escaped
		}
		if rt.passesOver(name) {
			continue
		}
		parsed, err := url.ParseQuery(pair)
		switch {
		case err != nil:
			return nil, refusal.New(refusal.BadRequest, "the query cannot be read at position %d: %v; percent-encode its values", position, err)
		case !slices.Contains(rt.query, generic(name)):
			return nil, rt.unknown(name, position)
		case values.Has(name) && slices.Contains(rt.query, name+perQuota):
			return nil, refusal.New(refusal.BadRequest, "parameter %s is given again at position %d; give it once, or once for each quota as %[1]s%[3]s",
				name, position, perQuota)
		case values.Has(name) && !slices.Contains(repeatable, name):
			return nil, refusal.New(refusal.BadRequest, "parameter %s is given again at position %d; give it once", name, position)
		}
		values.Add(name, parsed.Get(name))
	}
	return &query{Values: values}, nil
}

// passesOver reports whether a parameter is somebody else's. One that differs from the route's own only
// in case or punctuation is taken for a slip, because a misspelt key_header would give all clients one key.
func (rt route) passesOver(name string) bool {
	return rt.foreignQuery && !slices.ContainsFunc(rt.query, func(own string) bool {
		return strings.EqualFold(unpunctuated.Replace(own), unpunctuated.Replace(generic(name)))
	})
}

var unpunctuated = strings.NewReplacer("_", "", "-", "")

func (rt route) unknown(name string, position int) error {
	hint := ""
	if guess, ok := typo.Closest(name, slices.Values(rt.query)); ok {
		hint = fmt.Sprintf(" (did you mean %s?)", guess)
	}
	return refusal.New(refusal.BadRequest, "unknown parameter %.40q at position %d%s; this route takes %s",
		name, position, hint, cmp.Or(strings.Join(rt.query, ", "), "none"))
}

func (q *query) fail(name string, cause error) {
	if q.err == nil {
		q.err = refusal.New(refusal.BadRequest, "parameter %s: %v", name, cause)
	}
}

func (q *query) integer(name string, fallback, least, most int64) int64 {
	if !q.Has(name) {
		return fallback
	}
	n, err := strconv.ParseInt(q.Get(name), 10, 64)
	if err != nil || n < least || n > most {
		q.fail(name, fmt.Errorf("%.40q is not a whole number from %d to %d", q.Get(name), least, most))
	}
	return n
}

func (q *query) duration(name string, most time.Duration) time.Duration {
	if !q.Has(name) {
		return 0
	}
	d, err := limits.ParseDuration(q.Get(name))
	if err != nil {
		q.fail(name, err)
	} else if d > most {
		q.fail(name, fmt.Errorf("%s is too long; use at most %s", limits.FormatDuration(d), limits.FormatDuration(most)))
	}
	return d
}

func (q *query) instant(name string) time.Time {
	if !q.Has(name) {
		return time.Time{}
	}
	t, err := limits.ParseInstant(q.Get(name))
	if err != nil {
		if strings.Contains(q.Get(name), " ") {
			err = fmt.Errorf("%w, and in a URL write + as %%2B", err)
		}
		q.fail(name, err)
	}
	return t
}

// flag is true for ?name and for ?name=true.
func (q *query) flag(name string) bool {
	if !q.Has(name) {
		return false
	}
	on, err := strconv.ParseBool(cmp.Or(q.Get(name), "true"))
	if err != nil {
		q.fail(name, fmt.Errorf("%.40q is neither true nor false", q.Get(name)))
	}
	return on
}
