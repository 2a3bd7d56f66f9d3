package testkit

import (
	"flag"
	"strconv"
	"testing"
	"testing/synctest"
)

// FakeTime runs test beside other tests, in a synctest bubble. Its clock moves only when all its
// goroutines wait, so waiting costs nothing, work takes no time, and a loop that never waits stops
// the clock. The test may use no real socket, and fails if it leaves a goroutine behind.
func FakeTime(t *testing.T, test func(*testing.T)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, test)
}

// Long skips the test under -short. why names what makes it slow, such as "real processes".
func Long(t testing.TB, why string) {
	t.Helper()
	if testing.Short() {
		t.Skipf("-short leaves out %s", why)
	}
}

// Size picks how large a test is: short under -short, and otherwise usual.
func Size[V any](short, usual V) V {
	if testing.Short() {
		return short
	}
	return usual
}

// SideBySide lets n parallel tests run at once unless -parallel says otherwise. It is for the
// TestMain of a package whose tests mostly wait in real time, since the default is one for each core.
func SideBySide(n int) {
	if err := flag.Set("test.parallel", strconv.Itoa(n)); err != nil {
		panic(err)
	}
}
