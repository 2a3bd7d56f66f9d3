//go:build sdk

// Package spring tests the example by its one command, with Java and Maven: go test -tags sdk ./examples/spring
package spring

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

func TestEachMerchantIsNotifiedOnceOrGivenUp(t *testing.T) {
	checkout, err := filepath.Abs(filepath.Join("..", ".."))
	testkit.Must(t, err)
	clone := t.TempDir()
	testkit.Must(t, toolchain.CopyTo(clone, os.DirFS(checkout), "sdk/java", "examples/spring"))
	// Go builds through this link in the checkout itself, for which it has a cache.
	testkit.Must(t, os.Symlink(filepath.Join(checkout, "cmd"), filepath.Join(clone, "cmd")))

	repository, env := toolchain.MavenRepository(t)
	testkit.Must(t, os.RemoveAll(filepath.Join(repository, "io", "github", "sluicemq")))
	ip := proc.FreshIP(t)
	run := exec.CommandContext(t.Context(), "examples/spring/run", "--payments=200")
	var log strings.Builder
	run.Dir, run.Stderr = clone, &log
	run.Env = slices.Concat(os.Environ(), env, []string{"BIND=" + ip, "SLUICE_SERVERS=", "JDK_JAVA_OPTIONS=" + toolchain.SmallJVM[0]})
	out, err := run.Output()
	printed := string(out)
	if err != nil {
		t.Fatalf("%v\n%s%s", err, &log, printed)
	}

	t.Log("\n" + printed)
	table := strings.Join(strings.Fields(printed), " ")
	for _, row := range []string{"healthy 150 0 0", "slow 10 0 0", "busy 10 0 0", "flaky 10 10 0", "down 0 0 10", "closed 0 0 10"} {
		if !strings.Contains(table, row+" ") {
			t.Errorf("there is no row %q", row)
		}
	}
	if conn, err := net.Dial("tcp", ip+":7400"); err == nil {
		conn.Close()
		t.Error("the command has left its cluster running")
	}
}
