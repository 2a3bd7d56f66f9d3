//go:build upgrade

package upgrade

import (
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// apidiff stays out of go.mod, where its dependencies would lift our pinned versions.
const apidiffVersion = "v0.0.0-20261121134650-e1094eeca1b5"

var publicPackages = []string{"client", "client/middleware", "client/middleware/grpcguard", "sluicetest"}

func TestTheGoAPIKeepsAllThatWasReleased(t *testing.T) {
	t.Parallel()
	proc.WatchSources()
	source := releasedSource(t)
	for _, pkg := range publicPackages {
		name := strings.Join([]string{path.Base(pkg), runtime.Version(), apidiffVersion}, "-")
		released := cached(t, name+".api", func(file string) { run(t, source, apidiff(t), "-w", file, "./"+pkg) })
		if changes := breakingChanges(t, released, today, "./"+pkg); changes != "" {
			t.Errorf("%s breaks programs written for %s:\n%s", pkg, lastRelease, changes)
		}
	}
}

func TestTheAPICheckTellsABreakFromAnAddition(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) { testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	write("go.mod", "module example.com/api\n")
	write("api.go", "package api; func Publish(queue string) {}")
	released := filepath.Join(dir, "released.api")
	run(t, dir, apidiff(t), "-w", released, ".")

	for code, breaks := range map[string]bool{
		"func Publish(queue string) {}; func Consume() {}": false,
		"func Publish(queue string, body []byte) {}":       true,
		"func Send(queue string) {}":                       true,
	} {
		write("api.go", "package api; "+code)
		testkit.Equal(t, code+" breaks", breakingChanges(t, released, dir, ".") != "", breaks)
	}
}

// breakingChanges has a line for each way in which pkg falls short of the API in the file released.
func breakingChanges(t *testing.T, released, module, pkg string) string {
	return run(t, module, apidiff(t), "-incompatible", released, pkg)
}

// apidiff is built by the toolchain in use, whose export data it must read.
func apidiff(t *testing.T) string {
	bin := cached(t, "apidiff-"+runtime.Version()+"-"+apidiffVersion, func(dir string) {
		run(t, today, "env", "GOBIN="+dir, "go", "install", "golang.org/x/exp/cmd/apidiff@"+apidiffVersion)
	})
	return filepath.Join(bin, "apidiff")
}
