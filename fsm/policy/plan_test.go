package policy

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/limits"
)

const tiered = `
quotas:
  api:
    rate: 0/m
    burst: 9
    per: key
    plans: {trial: {}, free: {rate: 5/m}, pro: {rate: 50/s, burst: 80}, staff: {rate: unlimited}}
    overrides: {big: {burst: 500}}
`

func differences(before, after *Document) (lines []string) {
	for _, d := range Diff(before, after) {
		lines = append(lines, d.String())
	}
	return lines
}

func TestAnOverrideGoesBeforeAPlanAndAPlanBeforeItsQuota(t *testing.T) {
	q := parse(t, tiered).Quotas["api"]
	for at, expected := range map[[2]string]string{
		{"", "ann"}: "0/m 9", {"trial", "ann"}: "0/m 9", {"gone", "ann"}: "0/m 9", {"free", "ann"}: "5/m 9",
		{"pro", "ann"}: "50/s 80", {"pro", "big"}: "50/s 500", {"staff", "ann"}: "unlimited 9",
	} {
		rule := q.Rule(at[0], at[1])
		wantEqual(t, fmt.Sprint(at), fmt.Sprint(rule.Rate, rule.Burst), expected)
	}
}

func TestPlansSurviveExportAndJSON(t *testing.T) {
	d := parse(t, tiered+`  pool: {algorithm: concurrency, limit: unlimited, per: user, plans: {"1": {limit: 0}, "null": {}}}`)
	stored, err := ReadDocument(d.JSON())
	if err != nil {
		t.Fatal(err)
	}
	for _, read := range []*Document{stored, parse(t, string(d.YAML())), parse(t, string(d.JSON()))} {
		wantEqual(t, "quotas", read.Quotas, d.Quotas)
		wantEqual(t, "tag", read.Tag(), d.Tag())
	}
}

func TestAChangeOfPlansTouchesOnlyWhatItNames(t *testing.T) {
	const set, unset = `{"set": {"quotas": {"api": %s}}}`, `{"unset": [{"section": "quotas", "name": "api", %s}]}`
	for text, expected := range map[string][]string{
		fmt.Sprintf(set, `{"plans": {"pro": {"burst": 3}}}`):      {`~ quota "api" plan "pro" burst: 80 -> 3`},
		fmt.Sprintf(set, `{"plans": {"new": {}, "pro": {}}}`):     {`+ quota "api" plan "new": {}`},
		fmt.Sprintf(set, `{"plans": {"trial": {"rate": "1/m"}}}`): {`- quota "api" plan "trial": {}`, `+ quota "api" plan "trial" rate: 1/m`},
		fmt.Sprintf(set, `{"algorithm": "sliding-window"}`): {
			`- quota "api" burst: 9`, `+ quota "api" algorithm: sliding-window`, `- quota "api" plan "pro" burst: 80`, `- quota "api" override "big" burst: 500`,
		},
		fmt.Sprintf(unset, `"plan": "pro"`):                 {`- quota "api" plan "pro" rate: 50/s`, `- quota "api" plan "pro" burst: 80`},
		fmt.Sprintf(unset, `"plan": "free", "key": "rate"`): {`- quota "api" plan "free" rate: 5/m`, `+ quota "api" plan "free": {}`},
		fmt.Sprintf(unset, `"plan": "gone", "key": "rate"`): nil,
	} {
		d := parse(t, tiered)
		next, err := change(t, d, text)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, text, differences(d, next), expected)
		wantEqual(t, "the same tag after "+text, next.Tag() == d.Tag(), expected == nil)
	}
	for text, part := range map[string]string{
		fmt.Sprintf(unset, `"key": "plans"`):                   "cannot admit nothing or everything",
		fmt.Sprintf(unset, `"key": "per"`):                     "set per to key or user",
		fmt.Sprintf(unset, `"plan": "pro", "override": "big"`): "name one",
		fmt.Sprintf(set, `{"algorithm": "breaker"}`):           "a breaker has no allowance",
		fmt.Sprintf(set, `{"plans": {"a,b": {}}}`):             `plan "a,b"`,
	} {
		_, err := change(t, parse(t, tiered), text)
		wantError(t, err, part)
	}
}

func TestPlanFlagSetsOneSetting(t *testing.T) {
	var q Quota
	if err := q.SetPlan("pro:rate=10/m"); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "rate", q.Rule("pro", "").Rate.String(), "10/m")
	wantError(t, q.SetPlan("pro=10/m"), "write PLAN:SETTING=VALUE")
}

func TestMistakesInPlansAndPeriodsAreRefused(t *testing.T) {
	for quota, part := range map[string]string{
		"{rate: 0/m}": "add plans",
		"{algorithm: concurrency, limit: unlimited}":                                "add plans",
		"{rate: 1/s, plans: {pro: {}}}":                                             "remove the plan",
		"rate: 1/s\n    per: key\n    plans:\n      pro:\n        limit: 2":         `line 7: quota "api" plan "pro" limit:`,
		"{rate: 1/s, per: key, plans: {" + repeated("p%d: {}, ", maxPlans+1) + "}}": "use at most 100",
		"{rate: 1/s, per: key, plans: {pro: {rate: 9/month}}}":                      "set algorithm to fixed-window",
		"{algorithm: sliding-window, rate: 9/week}":                                 "a length such as 9/7d",
		"{rate: 9/h, time_zone: UTC}":                                               "write a rate such as 9/day",
		"{rate: 9/day, time_zone: UTC, per: key, overrides: {a: {rate: 1/s}}}":      `override "a" rate: time_zone is for a day`,
		"{rate: 9/day, time_zone: Mars/Olympus}":                                    "Mars/Olympus",
		"{algorithm: leaky-bucket, rate: 1/s, overdraft: true}":                     "has no use for it",
		"{rate: 9/month, warm_up: 1m}":                                              "has no use for it",
		"{rate: 1/s, adaptive: true}":                                               "set algorithm to concurrency",
		"{rate: 1MiB/s, cost: requests}":                                            "the rate is in bytes",
		"{rate: 1/s, per: key, plans: {pro: {rate: 1MiB/s}}}":                       "set cost to bytes",
	} {
		_, err := Parse([]byte("quotas:\n  api:\n    " + quota))
		wantError(t, err, part)
	}
}

func TestAPeriodOrAZoneMakesAFixedWindow(t *testing.T) {
	const day = 24 * time.Hour
	window := func(per time.Duration, period limits.Period, zone string) limits.Rule {
		return limits.Rule{Algorithm: limits.FixedWindow, Rate: limits.Rate{Count: 9, Per: per, Calendar: period}, Zone: limits.Zone{Name: zone}}
	}
	for quota, expected := range map[string]limits.Rule{
		"{rate: 9/month}":                       window(30*day, limits.Month, ""),
		"{rate: 9/week, time_zone: Asia/Tokyo}": window(7*day, limits.Week, "Asia/Tokyo"),
		"{rate: 9/day, time_zone: Asia/Tokyo}":  window(day, limits.Day, "Asia/Tokyo"),
		"{rate: 9/day}":                         {Algorithm: limits.TokenBucket, Rate: limits.Rate{Count: 9, Per: day}, Burst: 9},
	} {
		d := parse(t, "quotas: {api: "+quota+"}")
		wantEqual(t, quota, d.Quotas["api"].Rule("", ""), expected)
		wantEqual(t, "zones", strings.Join(d.Zones(), " "), expected.Zone.Name)
		wantSame(t, parse(t, string(d.YAML())), d)
	}
}

func TestANewTimeZoneMustSuitTheOverridesThatExist(t *testing.T) {
	d := parse(t, "quotas: {api: {algorithm: fixed-window, rate: 9/day, per: key, overrides: {a: {rate: 1/s}}}}")
	_, err := change(t, d, `{"set": {"quotas": {"api": {"time_zone": "UTC"}}}}`)
	wantError(t, err, `override "a" rate: time_zone is for a day`)
}

func TestARateInBytesIsLoggedAsACountAndACost(t *testing.T) {
	d := parse(t, "quotas: {sized: {rate: 1/s, cost: bytes, per: key}, counted: {rate: 1/s, per: key}}")
	for text, expected := range map[string]string{
		`{"set":{"quotas":{"new":{"rate":"1KiB/s"}}}}`:                                    `{"set":{"quotas":{"new":{"rate":"1024/s","cost":"bytes"}}}}`,
		`{"set":{"quotas":{"counted":{"rate":"1kB/month"}}}}`:                             `{"set":{"quotas":{"counted":{"rate":"1000/month","cost":"bytes"}}}}`,
		`{"set":{"quotas":{"sized":{"plans":{"pro":{"rate":"1KiB/s"}}}}}}`:                `{"set":{"quotas":{"sized":{"plans":{"pro":{"rate":"1024/s"}}}}}}`,
		`{"set":{"quotas":{"counted":{"overrides":{"a":{"rate":"1KiB/s"}}}}}}`:            "the quota counts requests",
		`{"replace":true,"set":{"quotas":{"sized":{"plans":{"pro":{"rate":"1KiB/s"}}}}}}`: "the quota counts requests",
	} {
		c, err := ReadChange([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		priced, err := d.Priced(c)
		if !strings.HasPrefix(expected, "{") {
			wantError(t, err, expected)
			continue
		}
		logged, _ := json.Marshal(priced)
		given, _ := json.Marshal(c)
		wantEqual(t, text, string(logged), expected)
		wantEqual(t, "the change as given", string(given), text)
	}
}

func TestAChangeOfAQuotaSaysWhetherTheFirstReleaseReadsIt(t *testing.T) {
	const set, unset = `{"set": {"quotas": {"a": {%s}}}}`, `{"unset": [{"section": "quotas", "name": "a", %s}]}`
	for level, forms := range map[codec.Level]map[string][]string{
		codec.Original: {
			set:   {`"rate": "9/d"`, `"rate": "9/7d"`, `"limit": 5`, `"overrides": {"k": {"rate": "1/s"}}`},
			unset: {`"key": "overrides"`, `"override": "plans"`},
		},
		codec.Stepwise: {
			set: {
				`"rate": "9/week"`, `"rate": "0/s"`, `"rate": "unlimited"`, `"limit": 0`, `"limit": "unlimited"`, `"overrides": {"k": {"rate": "0/s"}}`,
				`"plans": {"pro": {}}`, `"time_zone": "UTC"`, `"overdraft": false`, `"warm_up": "1s"`, `"adaptive": false`, `"reserve_ttl": "1s"`,
			},
			unset: {`"key": "Plans"`, `"plan": "pro"`, `"key": "warm-up"`},
		},
	} {
		for form, parts := range forms {
			for _, part := range parts {
				c, err := ReadChange(fmt.Appendf(nil, form, part))
				if err != nil {
					t.Fatal(err)
				}
				wantEqual(t, part, c.Level(), level)
			}
		}
	}
}
