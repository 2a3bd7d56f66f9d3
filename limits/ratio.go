package limits

import (
	"fmt"
	"strings"
)

// Ratio is a share from 0 to 1, in millionths. It is written as a number such as 0.5.
type Ratio int64

// Whole is the ratio 1.
const Whole Ratio = 1_000_000

// ParseRatio reads a ratio such as 0.5 or 50%, rounding up to a millionth.
func ParseRatio(text string) (Ratio, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	unit := Whole
	if percent {
		unit /= 100
	}
	if amount, scale, ok := parseDecimal(strings.TrimSpace(number)); ok {
		if ratio := Ratio(product(amount, int64(unit)).divUp(scale)); ratio <= Whole {
			return ratio, nil
		}
	}
	return 0, fmt.Errorf("%.40q is not a ratio; write a number from 0 to 1, such as 0.5, or a percentage, such as 50%%", text)
}

func (r Ratio) String() string {
	digits := fmt.Sprintf("%d.%06d", r/Whole, r%Whole)
	return strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
}

// MarshalJSON writes r as a number.
func (r Ratio) MarshalJSON() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalJSON reads a number or a string for ParseRatio.
func (r *Ratio) UnmarshalJSON(data []byte) (err error) {
	*r, err = ParseRatio(strings.Trim(string(data), `"`))
	return err
}

// Of is that share of n, rounded down.
func (r Ratio) Of(n int64) int64 { return product(n, int64(r)).divDown(int64(Whole)) }

// reached reports whether part is at least r of total. A zero ratio is never reached.
func (r Ratio) reached(part, total int64) bool {
	return r > 0 && !product(part, int64(Whole)).less(product(total, int64(r)))
}
