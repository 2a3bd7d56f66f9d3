//go:build upgrade

package upgrade

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/surface"
)

var rewrite = flag.Bool("rewrite", false, "write test/surface's list from the last release")

func TestTheListOfNamesIsTheReleases(t *testing.T) {
	t.Parallel()
	const file = "../surface/testdata/released.txt"
	released := surface.Of(t, releasedBinary(t), releasedSource(t)).String()
	if *rewrite {
		testkit.Must(t, os.WriteFile(file, []byte(released), 0o644))
	}
	listed, err := os.ReadFile(file)
	testkit.Must(t, err)
	if diff := cmp.Diff(released, string(listed)); diff != "" {
		t.Errorf("%s is not what %s has; write it again with -rewrite (-release +list):\n%s", file, lastRelease, diff)
	}
}
