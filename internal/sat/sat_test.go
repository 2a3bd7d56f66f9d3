package sat_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluicemq/sluice/internal/sat"
)

func clamped(n *big.Int) int64 {
	if !n.IsInt64() {
		return int64(n.Sign()) * math.MaxInt64
	}
	return max(n.Int64(), -math.MaxInt64)
}

func TestArithmeticIsExactOrStopsAtTheEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Int64Min(-math.MaxInt64).Draw(t, "a"), rapid.Int64Min(-math.MaxInt64).Draw(t, "b")
		x, y, count := big.NewInt(a), big.NewInt(b), big.NewInt(max(b, 0))
		at := sat.At(a)
		for name, c := range map[string]struct {
			got  int64
			want *big.Int
		}{
			"Plus":  {sat.SizeOf(a).Plus(sat.SizeOf(b)).Int64(), new(big.Int).Add(x, y)},
			"Minus": {sat.SizeOf(a).Minus(sat.SizeOf(b)).Int64(), new(big.Int).Sub(x, y)},
			"Times": {sat.SizeOf(a).Times(int(b)).Int64(), new(big.Int).Mul(x, count)},
			"Add":   {at.Add(time.Duration(b)).Nanos(), new(big.Int).Add(big.NewInt(at.Nanos()), count)},
		} {
			if c.got != clamped(c.want) {
				t.Fatalf("%s gives %d for %v", name, c.got, c.want)
			}
		}
		if sat.Never.DueBy(at) || at.Sub(sat.Never) != 0 {
			t.Fatalf("Never has come by %d", a)
		}
	})
}
