//go:build activemq

package activemq

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

var only = flag.String("only", "", "run just the Java scenarios with this in their name")

const (
	programTimeout = 3 * time.Minute
	// python is Debian's own, which sees python3-stomp.
	python = "/usr/bin/python3"
)

func TestMain(m *testing.M) {
	testkit.SideBySide(5)
	proc.Main(m)
}

// compiled builds the Java programs beside the binary, and returns their class path.
var compiled = sync.OnceValues(func() (string, error) {
	classes := filepath.Dir(proc.Binary())
	classPath := classes
	for _, jar := range []string{
		"activemq-client", "geronimo-jms_1.1_spec", "geronimo-j2ee-management-1.1-spec", "hawtbuf",
		"slf4j-api", "slf4j-nop", "jcl-over-slf4j",
		"spring3-jms", "spring3-core", "spring3-beans", "spring3-context", "spring3-transaction", "spring3-aop",
	} {
		classPath += ":/usr/share/java/" + jar + ".jar"
	}
	sources, err := filepath.Glob("testdata/*.java")
	if err != nil {
		return "", err
	}
	args := append([]string{"-J" + toolchain.SmallJVM[0], "-cp", classPath, "-d", classes}, sources...)
	if out, err := exec.Command("javac", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("javac: %w; doc.go lists the packages to install\n%s", err, out)
	}
	return classPath, nil
})

func command(t testing.TB, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}

func java(t testing.TB, args ...string) *exec.Cmd {
	classPath, err := compiled()
	if err != nil {
		t.Fatal(err)
	}
	return command(t, "java", append(append([]string{"-cp", classPath, "-Donly=" + *only}, toolchain.SmallJVM...), args...)...)
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd.Path, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// scenarios runs a program that prints a name and an outcome on each line, and makes a
// subtest of each.
func scenarios(t *testing.T, cmd *exec.Cmd) {
	for line := range strings.SplitSeq(output(t, cmd), "\n") {
		name, outcome, _ := strings.Cut(line, "\t")
		t.Run(name, func(t *testing.T) {
			if outcome != "ok" {
				t.Errorf("outcome: %s", outcome)
			}
		})
	}
}
