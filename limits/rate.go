package limits

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// MaxCount bounds a rate's count, a burst and a limit.
const MaxCount = 1_000_000_000_000_000

// Rate is Count units in every Per. The two are kept apart because 60/m and 1/s are
// different windows and different default bursts.
type Rate struct {
	Count int64
	Per   time.Duration
}

// ParseRate reads a rate such as 100/s, 5/h, 17/30s or 10MiB/s. A fraction lengthens the
// period until the count is whole: 0.2/s is 1/5s.
func ParseRate(text string) (Rate, error) {
	amount, period, _ := strings.Cut(strings.Replace(strings.ToLower(text), " per ", "/", 1), "/")
	count, scale, ok := parseDecimal(strings.TrimSpace(amount))
	if !ok {
		size, err := ParseSize(amount)
		count, scale, ok = int64(size), 1, err == nil
	}
	if period = strings.TrimSpace(period); strings.IndexFunc(period, unicode.IsLetter) == 0 {
		period = "1" + period
	}
	per, err := ParseDuration(period)
	if !ok || err != nil {
		return Rate{}, fmt.Errorf("%.40q is not a rate; write a count and a period, such as 100/s, 5/m, 0.2/s or 17/30s, with a period of up to %s",
			text, FormatDuration(MaxDuration))
	}
	rate := Rate{Count: count, Per: time.Duration(product(int64(per), scale).divDown(1))}
	if !rate.Valid() {
		return Rate{}, fmt.Errorf("the rate %.40q is out of range; use a count above 0 and up to %d, "+
			"and a period above 0 and up to %s", text, int64(MaxCount), FormatDuration(MaxDuration))
	}
	return rate, nil
}

// Valid reports whether a Rule can count with r.
func (r Rate) Valid() bool {
	return r.Count > 0 && r.Count <= MaxCount && r.Per > 0 && r.Per <= MaxDuration
}

func (r Rate) String() string {
	period := FormatDuration(r.Per)
	switch r.Per {
	case time.Millisecond, time.Second, time.Minute, time.Hour, day:
		period = strings.TrimPrefix(period, "1")
	}
	return strconv.FormatInt(r.Count, 10) + "/" + period
}

// MarshalText writes what String does.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what ParseRate does.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}
