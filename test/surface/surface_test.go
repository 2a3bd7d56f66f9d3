package surface

import (
	"os"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestMain(m *testing.M) { proc.Main(m) }

func TestTodayHasEveryNameThatWasReleased(t *testing.T) {
	testkit.Long(t, "real processes")
	listed, err := os.ReadFile("testdata/released.txt")
	testkit.Must(t, err)
	if lacking := Of(t, proc.Binary(), "../..").Lacks(Parse(string(listed))); len(lacking) > 0 {
		t.Errorf("the last release has these, and today's code or manual does not; see docs/compatibility.md:\n%s", lacking)
	}
}

func TestANameThatGoesIsMissedAndOneThatComesIsNot(t *testing.T) {
	released := Parse("command sluice publish: --key= --lines\ncommand sluice ready:\nerror codes: too_large\n")
	today := Parse("command sluice publish: --key --lines --new\nerror codes: novel too_large\n")
	testkit.Equal(t, "what today lacks", today.Lacks(released).String(), "command sluice publish: --key=\ncommand sluice ready:\n")
}
