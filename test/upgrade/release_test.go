//go:build upgrade

package upgrade

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const (
	lastRelease = "aa10933"
	// today is the root of the module under test.
	today = "../.."
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so all run at once however few the processors, unless -parallel is given.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	proc.Main(m, "faults") // for a scrub without its rests, and no other fault
}

// releasedSource is a directory with the files of the last release.
func releasedSource(t *testing.T) string {
	return cached(t, "source", func(dir string) {
		archive := filepath.Join(t.TempDir(), "source.tar")
		if output, err := exec.Command("git", "-C", today, "archive", "-o", archive, lastRelease).CombinedOutput(); err != nil {
			t.Fatalf("reading commit %s: %v; a shallow clone needs `git fetch --unshallow`\n%s", lastRelease, err, output)
		}
		testkit.Must(t, os.Mkdir(dir, 0o755))
		run(t, dir, "tar", "-xf", archive)
	})
}

// releasedBinary is the last release's sluice.
func releasedBinary(t *testing.T) string {
	source := releasedSource(t)
	return cached(t, "sluice", func(file string) { run(t, source, "go", "build", "-buildvcs=false", "-o", file, "./cmd/sluice") })
}

// cached is the path of a file or directory that is made once for each release, in the user's
// cache. The name must change with anything else that its content depends on.
func cached(t *testing.T, name string, create func(path string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	testkit.Must(t, err)
	path := filepath.Join(cache, "sluice", "release-"+lastRelease, name)
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	lock := flock.New(path + ".lock")
	testkit.Must(t, lock.Lock())
	defer lock.Close()

	if _, err := os.Stat(path); err != nil {
		partial := path + ".partial"
		testkit.Must(t, os.RemoveAll(partial))
		create(partial)
		testkit.Must(t, os.Rename(partial, path))
	}
	return path
}

// run requires a tool to succeed, and returns what it printed. Like a release, it builds without cgo.
func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(command, " "), err, output, &stderr)
	}
	return string(output)
}
