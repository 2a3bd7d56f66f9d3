package proc

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sluicemq/sluice/internal/testkit"
)

const server = "github.com/sluicemq/sluice/cmd/sluice"

// binary is set by Main before any test runs.
var binary string

// Main provides the binary as it is released, but for any build tags, and runs the tests. Under
// -short it provides none, and the tests that would start it are skipped.
func Main(m *testing.M, tags ...string) {
	flag.Parse()
	status, err := run(m, tags)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(status)
}

func run(m *testing.M, tags []string) (status int, err error) {
	dir, err := os.MkdirTemp("", "sluice-binary")
	if err != nil {
		return 1, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // a leftover temporary file fails no test
	if binary = filepath.Join(dir, "sluice"); !testing.Short() {
		if err := build(binary, server, tags); err != nil {
			return 1, err
		}
	}
	return m.Run(), nil
}

// build copies a program to path. `go run`, unlike `go build`, keeps what it links in Go's build
// cache, so all packages share one link for each set of tags, and Go decides when that is stale.
func build(path, pkg string, tags []string) error {
	root, err := moduleRoot()
	if err != nil {
		return err
	}
	// Packages that start together would each find nothing in the cache.
	turn := flock.New(root, flock.SetFlag(os.O_RDONLY))
	if err := turn.Lock(); err != nil {
		return fmt.Errorf("locking the module's directory: %w", err)
	}
	defer turn.Close()
	cmd := exec.Command("go", "run", "-tags", strings.Join(tags, ","), "-exec", "cp", pkg, path)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
})

// Binary is the path of the program under test.
func Binary() string {
	WatchSources()
	return binary
}

// Tagged is the path of the program built with other tags than Main was given.
func Tagged(t testing.TB, tags ...string) string {
	t.Helper()
	return Built(t, server, tags...)
}

// Built is the path of the program in any package.
func Built(t testing.TB, pkg string, tags ...string) string {
	t.Helper()
	testkit.Long(t, "real processes")
	WatchSources()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	testkit.Must(t, build(path, pkg, tags))
	return path
}

// WatchSources lists the module's directories. `go test` then knows that the result depends on
// their files, and does not answer from its cache after a change to the program.
// It leaves out sdk, which is no part of the program, and where each run of the clients' tests builds.
var WatchSources = sync.OnceFunc(func() {
	root, err := moduleRoot()
	if err != nil {
		panic(err)
	}
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "sdk") {
			return fs.SkipDir
		}
		return nil
	})
})
