//go:build compose

package compose

import (
	"cmp"
	"flag"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

var composes = flag.String("compose", "", "Compose `commands` to test under, separated by commas (default: those installed)")

// forEachCompose runs test under each Compose, as a subtest named for its version.
// Only a command that -compose did not ask for may be missing.
func forEachCompose(t *testing.T, test func(t *testing.T, tool []string)) {
	found := false
	for command := range strings.SplitSeq(cmp.Or(*composes, "docker compose,docker-compose"), ",") {
		tool := strings.Fields(command)
		if len(tool) == 0 {
			t.Fatalf("-compose %q has an empty command", *composes)
		}
		version, err := composeCommand(tool, "version", "--short").Output()
		if err != nil {
			if *composes != "" {
				t.Fatalf("%s version: %v", command, err)
			}
			continue
		}
		found = true
		t.Run(strings.TrimSpace(string(version)), func(t *testing.T) { test(t, tool) })
	}
	if !found {
		t.Fatal("neither `docker compose` nor `docker-compose` works: install one, or name it with -compose")
	}
}

func composeCommand(tool []string, args ...string) *exec.Cmd {
	cmd := exec.Command(tool[0], slices.Concat(tool[1:], args)...)
	cmd.Dir = root
	return cmd
}
