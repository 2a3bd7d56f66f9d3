//go:build sdk

package conformance

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

// manual is the code in a page of docs, from its top to the end of "Installing", by language.
func manual(t *testing.T, page string) map[string][]string {
	text, err := fs.ReadFile(checkout, "docs/"+page)
	testkit.Must(t, err)
	top, rest, _ := strings.Cut(string(text), "\n## Installing\n")
	installing, _, _ := strings.Cut(rest, "\n## ")
	blocks := map[string][]string{}
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(top+installing, -1) {
		blocks[block[1]] = append(blocks[block[1]], block[2])
	}
	return blocks
}

// shell runs commands in a directory, as a user would type them, and returns what they print.
func shell(t *testing.T, dir string, env []string, commands string) string {
	t.Helper()
	sh := exec.CommandContext(t.Context(), "sh", "-ec", commands)
	var log strings.Builder
	sh.Dir, sh.Env, sh.Stderr = dir, append(os.Environ(), env...), &log
	out, err := sh.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", commands, err, out, &log)
	}
	return strings.TrimSpace(string(out))
}

// clone returns a directory outside the checkout with a copy of a folder, so that a build leaves nothing behind.
func clone(t *testing.T, folder string) string {
	dir := t.TempDir()
	testkit.Must(t, toolchain.CopyTo(dir, checkout, folder))
	return dir
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

// exchanges requires that the first example of a manual has printed its message, and acked it.
func exchanges(t *testing.T, n *proc.Node, run func() string) {
	t.Helper()
	var before, after counts
	_ = n.Get("/v1/queues/emails", &before) // at first there is no such queue
	if printed := run(); !strings.Contains(printed, "hello") {
		t.Errorf("the example printed %q", printed)
	}
	testkit.Must(t, n.Get("/v1/queues/emails", &after))
	testkit.Equal(t, "messages acked", after.Acked-before.Acked, 1)
}

func TestJavaInstallsAsItsManualSays(t *testing.T) {
	t.Parallel()
	n, code := proc.Start(t, 1).Nodes[0], manual(t, "java.md")
	testkit.Equal(t, "the ways to install", len(code["sh"]), 2)

	repository, env := toolchain.MavenRepository(t)

	installAndUse := func(dir, commands string) {
		testkit.Must(t, os.RemoveAll(filepath.Join(repository, "io", "github", "sluicemq")))
		shell(t, dir, env, commands)
		project := t.TempDir()
		write(t, project, "pom.xml", fmt.Sprintf(projectPOM, code["xml"][0]))
		write(t, project, "Main.java", fmt.Sprintf(projectMain, n.Addr(), code["java"][0]))
		jars := shell(t, project, env, "mvn -B -q "+toolchain.BuildClassPath+" -Dmdep.outputFile=jars >&2; cat jars")
		var artifacts []string
		for _, jar := range filepath.SplitList(jars) {
			artifacts = append(artifacts, filepath.Base(filepath.Dir(filepath.Dir(jar))))
		}
		slices.Sort(artifacts)
		testkit.Equal(t, "the project's libraries", strings.Join(artifacts, " "), "msgpack-core slf4j-api sluice-client")
		exchanges(t, n, func() string {
			return shell(t, project, nil, "java "+toolchain.SmallJVM[0]+` -cp "$(cat jars)" Main.java`)
		})
	}
	source, elsewhere := clone(t, "sdk/java"), t.TempDir()
	installAndUse(source, code["sh"][0])
	shell(t, filepath.Join(source, "sdk", "java"), []string{"TO=" + elsewhere},
		`cp sluice-client/target/*.jar "$TO"; cp pom.xml "$TO/sluice-parent.pom"; cp sluice-client/pom.xml "$TO/sluice-client.pom"`)
	testkit.Must(t, os.RemoveAll(source))
	installAndUse(elsewhere, code["sh"][1])
}

const (
	projectPOM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>shop</artifactId>
  <version>1</version>
  <dependencies>%s</dependencies>
</project>`
	projectMain = `import io.github.sluicemq.SluiceClient;

class Main {
    public static void main(String[] args) {
        String servers = %q;
        %s
    }
}`
)

func TestPythonInstallsAsItsManualSays(t *testing.T) {
	t.Parallel()
	n, code := proc.Start(t, 1).Nodes[0], manual(t, "python.md")
	ways := strings.Split(strings.ReplaceAll(code["sh"][0], "/path/to/the/clone", clone(t, "sdk/python")), "\n\n")
	testkit.Equal(t, "the ways to install", len(ways), 2)

	installAndUse := func(commands string) (project string) {
		project = t.TempDir()
		shell(t, project, nil, "python3 -m venv venv")
		inVenv := func(commands string) string {
			return shell(t, project, []string{"PYTHONPATH="}, ". venv/bin/activate\n"+commands)
		}
		inVenv(commands)
		installed := regexp.MustCompile(`(?m)^[\w.-]+`).FindAllString(inVenv("pip freeze"), -1)
		testkit.Equal(t, "the project's packages", strings.Join(installed, " "), "msgpack sluicemq")
		write(t, project, "main.py", strings.ReplaceAll(code["python"][0], "n1,n2,n3", n.Addr()))
		exchanges(t, n, func() string { return inVenv("python main.py") })
		return project
	}
	installAndUse(ways[0])
	wheels, err := filepath.Glob(filepath.Join(installAndUse(ways[1]), "dist", "*.whl"))
	testkit.Must(t, err)
	testkit.Equal(t, "wheels", len(wheels), 1)
	wheel, err := zip.OpenReader(wheels[0])
	testkit.Must(t, err)
	defer wheel.Close()
	_, err = fs.Stat(wheel, "sluicemq/py.typed")
	testkit.Must(t, err)
}
