//go:build upgrade

package upgrade

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// standIns are the two files of the release that decide which nodes its tests meet, and their
// replacements, which start today's. All else is compiled as it was released.
var standIns = map[string]string{
	"sluicetest/node.go":  "testdata/sluicetest/node.go",
	"test/proc/binary.go": "testdata/proc/binary.go",
}

// releasedSuites are the release's own tests of what users run.
var releasedSuites = []struct {
	pkg string
	// run and skip choose tests as `go test` does.
	run, skip string
	// witness is a test that must be among those that pass.
	witness string
}{
	{pkg: "client", witness: "Example", skip: "ManyBlockedProducers"}, // the README's Go program
	// It floods a node and expects to stay connected, which needs the processors to itself.
	{pkg: "client", witness: "TestManyBlockedProducersDoNotCostTheConnection", run: "ManyBlockedProducers"},
	{pkg: "client/middleware", witness: "Example", skip: "UsersCompile"},
	{pkg: "client/middleware/grpcguard", witness: "ExampleServer"},
	{
		pkg: "test/cli", witness: "TestTheReadmeTranscriptIsWhatHappens",
		// The others test nodes rather than commands, or speed.
		run: "Readme|PublishAndConsume|Durable|FailedExec|BlockedPublish|Destroying|Paused|Tables|QuotasGrant|Apply|Completes|Explain",
	},
	{pkg: "examples/notifications", witness: "TestEachMerchantIsNotifiedOnceOrGivenUp"},
	{pkg: "examples/python", witness: "TestThePythonClientWorksWithARealCluster"},
	{pkg: "examples/nginx", witness: "TestARefusalBecomes429WithRetryAfter"},
	{pkg: "examples/prometheus", witness: "TestANodeHasEveryMetricThatTheRulesRead", run: "EveryMetric"},
}

// It does not run beside the rolling upgrades. A client leaves a node that is silent for a second, as
// one of any release is when others starve it, and these tests would take that for a fault.
func TestReleasedProgramsWorkWithTodaysNodes(t *testing.T) {
	source, suites := releasedSource(t), buildReleasedSuites(t)
	env := []string{"TODAYS_SLUICE=" + proc.Binary(), "MIXED_SLUICE=" + mixedBinary(t)}
	for _, suite := range releasedSuites {
		t.Run(suite.pkg, func(t *testing.T) {
			result := proc.Command{
				Program: filepath.Join(suites, path.Base(suite.pkg)+".test"),
				Args:    []string{"-test.v", "-test.parallel", "4", "-test.run", suite.run, "-test.skip", suite.skip},
				Dir:     filepath.Join(source, suite.pkg),
				Env:     env,
			}.Run(t)
			if result.Status != 0 || !strings.Contains(result.Stdout, "--- PASS: "+suite.witness+" ") {
				t.Errorf("exit status %d; want 0, and %s to pass:\n%s%s", result.Status, suite.witness, result.Stdout, result.Stderr)
			}
		})
	}
}

// buildReleasedSuites returns a directory with a test binary for each suite.
func buildReleasedSuites(t *testing.T) string {
	source := releasedSource(t)
	replace, contents := map[string]string{}, map[string][]byte{}
	for released, standIn := range standIns {
		file, err := filepath.Abs(standIn)
		testkit.Must(t, err)
		replace[filepath.Join(source, released)] = file
		contents[released], err = os.ReadFile(file)
		testkit.Must(t, err)
	}
	build := []string{"go", "test", "-c", "-vet=off", "-tags", "nginx,promtool,python"}
	var packages []string
	for _, suite := range releasedSuites {
		packages = append(packages, "./"+suite.pkg)
	}
	packages = slices.Compact(packages)

	inputs := sha256.Sum256(fmt.Append(nil, contents, build, packages))
	return cached(t, fmt.Sprintf("suites-%.8x", inputs), func(dir string) {
		text, err := json.Marshal(map[string]any{"Replace": replace})
		testkit.Must(t, err)
		overlay := filepath.Join(t.TempDir(), "overlay.json")
		testkit.Must(t, os.WriteFile(overlay, text, 0o600))
		run(t, source, append(append(build, "-overlay", overlay, "-o", dir+"/"), packages...)...)
	})
}

// mixedBinary is a sluice whose nodes are today's, and whose other commands are the release's.
func mixedBinary(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "sluice")
	script := fmt.Sprintf("#!/bin/sh\ncase $1 in serve | dev) exec %s \"$@\" ;; esac\nexec %s \"$@\"\n",
		shellescape.Quote(proc.Binary()), shellescape.Quote(releasedBinary(t)))
	// A shell writes it, because a file that this process has open may be inherited by a child
	// that another test is just starting, and could then not be run.
	run(t, today, "sh", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, file, script)
	return file
}
