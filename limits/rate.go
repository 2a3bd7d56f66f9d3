package limits

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	// MaxCount bounds a rate's count, a burst and a limit.
	MaxCount = 1_000_000_000_000_000
	// Unlimited stands for a count or a limit that refuses nothing.
	Unlimited = math.MaxInt64

	unlimited = "unlimited"
)

// Rate is Count units in every Per. The two are kept apart because 60/m and 1/s are
// different windows and different default bursts.
type Rate struct {
	// Count may be 0 or Unlimited.
	Count int64
	Per   time.Duration
	// Calendar is set if the periods are those of a calendar. Per is then their usual length.
	Calendar Period
	// Bytes says that it was written with a unit of size, as in 10MiB/s.
	Bytes bool
}

var (
	capitalM = regexp.MustCompile(`(/|\s(?i:per)\s)[\s0-9.]*M\s*$`)
	bitUnit  = regexp.MustCompile(`[0-9.\s][KMGTP]i?b\s*(/|\s(?i:per)\s)`)
	grouped  = regexp.MustCompile(`^\s*([1-9][0-9]{0,2})[.,]([0-9]{3})\s*(\pL*)\s*(/|\s(?i:per)\s)`)
)

// ParseRate reads a rate such as 100/s, 17/30s, 10MiB/s, 1000/month or unlimited. A fraction
// lengthens the period until the count is whole: 0.2/s is 1/5s.
func ParseRate(text string) (Rate, error) {
	if err := checkAmbiguity(text); err != nil {
		return Rate{}, err
	}
	amount, period, _ := strings.Cut(strings.Replace(strings.ToLower(text), " per ", "/", 1), "/")
	if amount, period = strings.TrimSpace(amount), strings.TrimSpace(period); amount == unlimited && period == "" {
		return Rate{Count: Unlimited, Per: time.Second}, nil
	}
	var rate Rate
	count, scale, ok := parseDecimal(amount)
	if !ok {
		size, err := ParseSize(amount)
		count, scale, ok, rate.Bytes = int64(size), 1, err == nil, strings.HasSuffix(amount, "b")
	}
	if strings.IndexFunc(period, unicode.IsLetter) == 0 {
		period = "1" + period
	}
	per, err := ParseDuration(period)
	if unit, one := strings.CutPrefix(period, "1"); one && scale == 1 && periodNames[strings.TrimSpace(unit)] != 0 {
		rate.Calendar = periodNames[strings.TrimSpace(unit)]
		per, err = rate.Calendar.usual(), nil
	}
	if !ok || err != nil {
		return Rate{}, fmt.Errorf("%.40q is not a rate; write a count and a period, such as 100/s, 5/m, 0.2/s, 17/30s or 1000/month, with a period of up to %s",
			text, FormatDuration(MaxDuration))
	}
	rate.Count, rate.Per = count, time.Duration(product(int64(per), scale).divDown(1))
	if rate.Count > MaxCount || rate.Per <= 0 || rate.Per > MaxDuration {
		return Rate{}, fmt.Errorf("the rate %.40q is out of range; use a count of up to %d, "+
			"and a period above 0 and up to %s", text, int64(MaxCount), FormatDuration(MaxDuration))
	}
	return rate, nil
}

// checkAmbiguity refuses what readers take in two ways that are far apart.
func checkAmbiguity(text string) error {
	if capitalM.MatchString(text) {
		return fmt.Errorf("%.40q is ambiguous, as M could be a minute or a month; write m or month", text)
	}
	if bitUnit.MatchString(text) {
		return fmt.Errorf("%.40q is ambiguous, as b could be bits or bytes; write bytes, with a B", text)
	}
	if m := grouped.FindStringSubmatch(text); m != nil {
		fraction := strings.TrimSuffix(m[1]+"."+strings.TrimRight(m[2], "0"), ".")
		if len(fraction) == len(m[1])+len(".000") {
			fraction += "0"
		}
		return fmt.Errorf("%.40q is ambiguous, as the mark could group thousands or begin a fraction; write %s or %s", text, m[1]+m[2]+m[3], fraction+m[3])
	}
	return nil
}

// Valid reports whether a Rule can count with r, which it cannot with none or all.
func (r Rate) Valid() bool {
	return r.Count > 0 && r.Count <= MaxCount && r.Per > 0 && r.Per <= MaxDuration
}

func (r Rate) String() string {
	count, period := strconv.FormatInt(r.Count, 10), FormatDuration(r.Per)
	if r.Bytes {
		count = Size(r.Count).String()
	}
	switch r.Per {
	case time.Millisecond, time.Second, time.Minute, time.Hour, day:
		period = strings.TrimPrefix(period, "1")
	}
	switch {
	case r.Count == Unlimited:
		return unlimited
	case r.Calendar == Week:
		period = "week"
	case r.Calendar == Month:
		period = "month"
	}
	return count + "/" + period
}

// MarshalText writes what String does.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what ParseRate does.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}
