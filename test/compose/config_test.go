//go:build compose

package compose

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

func TestComposeFileIsValid(t *testing.T) {
	proc.WatchSources()
	forEachCompose(t, func(t *testing.T, tool []string) {
		// Some mistakes, such as a variable without a default, only draw a warning.
		out, err := composeCommand(tool, "--file", "docker-compose.yml", "config", "--quiet").CombinedOutput()
		if err != nil || len(out) > 0 {
			t.Fatalf("config: got %v and %q, want success and no warning", err, out)
		}
		got := strings.Fields(run(t, composeCommand(tool, "--file", "docker-compose.yml", "config", "--services")))
		slices.Sort(got)
		if !slices.Equal(got, services) {
			t.Errorf("got services %v, want %v", got, services)
		}
	})
}

// A Compose that accepted anything would make TestComposeFileIsValid prove nothing.
func TestComposeFileWithAnUnknownKeyIsRefused(t *testing.T) {
	forEachCompose(t, func(t *testing.T, tool []string) {
		config := composeCommand(tool, "--file", "-", "config", "--quiet")
		config.Stdin = strings.NewReader("services: {n1: {image: sluice, no_such_key: 1}}")
		if out, err := config.CombinedOutput(); err == nil || !strings.Contains(string(out), "no_such_key") {
			t.Errorf("config: got %v and %q, want no_such_key refused", err, out)
		}
	})
}
