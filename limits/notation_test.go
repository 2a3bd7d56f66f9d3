package limits

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func checkParser[V comparable](t *testing.T, parse func(string) (V, error), good map[string]V, bad ...string) {
	t.Helper()
	for text, want := range good {
		if got, err := parse(text); got != want || err != nil {
			t.Errorf("%q reads as %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range bad {
		if got, err := parse(text); err == nil {
			t.Errorf("%q reads as %v; want a refusal", text, got)
		}
	}
}

func TestSizesMayBeTypedLoosely(t *testing.T) {
	checkParser(t, ParseSize,
		map[string]Size{"512MiB": 512 << 20, "10GB": 10e9, " 1 gb ": 1e9, "512M": 512e6, "1.5 KiB": 1536, "0": 0, "77": 77, "4.1GB": 41e8},
		"", "-1", "1,5GB", "8EiB", "ten", "1 GiBs", "1e3", "0.5", "1.500")
}

func TestDurationsMayBeTypedLoosely(t *testing.T) {
	checkParser(t, ParseDuration,
		map[string]time.Duration{
			"0": 0, "3s": 3 * time.Second, "1h30m": 90 * time.Minute, "5 Min": 5 * time.Minute,
			"1.5s": 1500 * time.Millisecond, "7d": 7 * day, "1 hour 1 second": time.Hour + time.Second,
		},
		"", "30", "-1s", "1 fortnight", "1s2", "3651d", "9999999999999h", "1..5s", "1,5s")
}

func TestRatesKeepTheirPeriod(t *testing.T) {
	checkParser(t, ParseRate,
		map[string]Rate{
			"100/s": {Count: 100, Per: time.Second}, "60/m": {Count: 60, Per: time.Minute}, "5/h": {Count: 5, Per: time.Hour}, "17/30s": {Count: 17, Per: 30 * time.Second},
			"0.2/s": {Count: 1, Per: 5 * time.Second}, "2.50/s": {Count: 5, Per: 2 * time.Second}, "100.0/s": {Count: 100, Per: time.Second},
			"10MiB/s": {Count: 10 << 20, Per: time.Second, Bytes: true}, "5 per Minute": {Count: 5, Per: time.Minute}, " 9 / day ": {Count: 9, Per: day},
			"0/m": {Per: time.Minute}, " Unlimited": {Count: Unlimited, Per: time.Second}, "10k/s": {Count: 10_000, Per: time.Second},
			"1000/month": {Count: 1000, Per: 30 * day, Calendar: Month}, "5 per Week": {Count: 5, Per: 7 * day, Calendar: Week},
			"1M/MIN": {Count: 1e6, Per: time.Minute}, "0.125/s": {Count: 1, Per: 8 * time.Second}, "1.1250/s": {Count: 9, Per: 8 * time.Second},
		},
		"1000/M", "10Mb/s", "1000 per M", "5/2M", "1.000/s", "1,000/s", "12.500 MB/s", "1/3months", "0.5/month", "1/year", "unlimited/s",
		"", "100", "/s", "-1/s", "1/0", "1/0s", "1/30", "1/s/s", "0.000000000001/h", "1000000000000001/s", "0,2/s")
}

func TestRatiosAreExactMillionths(t *testing.T) {
	checkParser(t, ParseRatio,
		map[string]Ratio{"0": 0, "1": Whole, "0.5": 500_000, ".07": 70_000, "12.5 %": 125_000, "0.0000001": 1},
		"", "50", "1.01", "-0.5", "101%", "NaN", "0,5")
}

func TestEveryValueReadsBackExactly(t *testing.T) {
	type values struct {
		Size  Size
		Rate  Rate
		Ratio Ratio
	}
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second, time.Minute, day}).Draw(t, "unit")
		want := values{
			Size(rapid.Int64Range(0, math.MaxInt64>>20).Draw(t, "size") << rapid.IntRange(0, 20).Draw(t, "shift")),
			Rate{Count: rapid.Int64Range(1, MaxCount).Draw(t, "count"), Per: unit * time.Duration(rapid.Int64Range(1, int64(MaxDuration/unit)).Draw(t, "per"))},
			Ratio(rapid.Int64Range(0, int64(Whole)).Draw(t, "ratio")),
		}
		var got values
		data, err := json.Marshal(want)
		if err == nil {
			err = json.Unmarshal(data, &got)
		}
		if err != nil || got != want {
			t.Fatalf("%s reads as %v, %v; want %v", data, got, err, want)
		}
		if size, err := ParseSize(want.Size.String()); size != want.Size {
			t.Fatalf("%s reads as %d, %v; want %d", want.Size, size, err, want.Size)
		}
	})
}

func TestMeterFitsUpToItsLimit(t *testing.T) {
	full := Meter{Used: 90, Limit: 100}
	if !full.Fits(10) || full.Fits(11) || full.Fits(math.MaxInt64) || !(Meter{Used: 90}).Fits(math.MaxInt64) {
		t.Error("a meter must take what reaches its limit, refuse what passes it, and take anything without one")
	}
}
