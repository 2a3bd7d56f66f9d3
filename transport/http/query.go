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

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

// query reads a request's parameters. The first bad one stays in err, so a route reads them
// all and checks once.
type query struct {
	url.Values
	err error
}

func parseQuery(raw string) (*query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, refusal.New(refusal.BadRequest, "the query cannot be read: %v; percent-encode its values", err)
	}
	return &query{Values: values}, nil
}

func (q *query) allowOnly(known []string) error {
	for _, name := range slices.Sorted(maps.Keys(q.Values)) {
		if !slices.Contains(known, name) {
			return refusal.New(refusal.BadRequest, "unknown parameter %.40q; this route takes %s", name, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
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
