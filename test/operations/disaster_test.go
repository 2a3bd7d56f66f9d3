package operations

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func sluice(args ...string) proc.Command { return proc.Command{Args: args} }

func TestABackupTakenWhileServingBuildsANewCluster(t *testing.T) {
	t.Parallel()
	old := proc.Start(t, 1)
	old.Sluice("quota", "set", "api", "--rate", "17/30s")
	add := old.Command("user", "add", "root", "--admin", ">")
	tr := startTraffic(t, old.Servers())
	confirmed, file := tr.published.Load(), filepath.Join(t.TempDir(), "backup")
	old.Sluice("backup", file)
	fails(t, old.Command("backup", file), "--force")
	tr.stop()

	whole, err := os.ReadFile(file)
	testkit.Must(t, err)
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	for name, content := range map[string][]byte{"empty": nil, "cut": whole[:len(whole)-1], "flipped": flipped} {
		bad, dir := filepath.Join(t.TempDir(), name), filepath.Join(t.TempDir(), "data")
		testkit.Must(t, os.WriteFile(bad, content, 0o600))
		fails(t, sluice("restore", bad, "--data", dir), "refused")
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the %s backup left a directory behind", name)
		}
	}
	fails(t, sluice("restore", file, "--data", old.Nodes[0].Dir), "not empty")

	c := proc.New(t, 1)
	sluice("restore", file, "--data", c.Nodes[0].Dir).Output(t)
	c.Add("--expect", "0")
	c.Start()
	awaitAlike(t, c.Nodes...)
	if held := holdsNumbers(t, c.Nodes[1]); held < confirmed {
		t.Errorf("%d were confirmed before the backup, and it holds %d", confirmed, held)
	}
	if policy := c.Sluice("export"); !strings.Contains(policy, "17/30s") {
		t.Errorf("the policy is\n%s", policy)
	}

	// A backup that is refused leaves the last one as it was.
	add.Stdin = strings.NewReader("password")
	add.Output(t)
	fails(t, old.Command("backup", file, "--force"), "log in")
	left, err := filepath.Glob(file + "*")
	testkit.Must(t, err)
	if now, _ := os.ReadFile(file); len(left) != 1 || !slices.Equal(now, whole) {
		t.Errorf("a refused backup changed the file, or left %v", left)
	}
}

func TestRecoverRevivesAClusterFromASurvivor(t *testing.T) {
	t.Parallel()
	c := proc.Start(t, 3)
	tr := startTraffic(t, c.Servers())
	tr.stop()
	survivor := c.Leader()
	recovery := sluice("cluster", "recover", "--data", survivor.Dir)
	fails(t, recovery, "in use")
	c.Kill()

	lost := c.Others(survivor)
	fails(t, recovery, "will be lost", lost[0].Name, lost[1].Name, "nothing was changed")
	recovery.Stdin = strings.NewReader("y\n")
	recovery.Output(t)
	survivor.Start()
	survivor.WaitReady()

	// The old members are now of another cluster.
	lost[0].Start()
	if result := lost[0].Wait(); result.Status != 1 || !strings.Contains(result.Stderr, lost[0].Dir) {
		t.Errorf("a node with its old directory ended with status %d:\n%s", result.Status, result.Stderr)
	}
	for _, n := range lost {
		n.Dir = t.TempDir()
	}
	c.Start()
	awaitMembers(t, survivor, 3, 0)
	awaitAlike(t, c.Nodes...)
	if held := holdsNumbers(t, lost[0]); held != tr.published.Load() {
		t.Errorf("%d were confirmed, and %d are held", tr.published.Load(), held)
	}
}

func TestADirectoryInUseOrOfANewerFormatIsRefusedByName(t *testing.T) {
	t.Parallel()
	n := proc.Start(t, 1).Nodes[0]
	serve := sluice("serve", "--bind", proc.FreshIP(t), "--data", n.Dir)
	fails(t, serve, n.Dir, "in use")

	n.Terminate()
	path := filepath.Join(n.Dir, "node.json")
	identity, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(path, regexp.MustCompile(`"format": *\d+`).ReplaceAll(identity, []byte(`"format": 999`)), 0o600))
	fails(t, serve, n.Dir, "newer")
}
