package toolchain

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sluicemq/sluice/internal/testkit"
)

// SmallJVM makes a JVM start quickly and leave the processors to the nodes.
var SmallJVM = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"}

// BuildClassPath is the goal that lists the jars of a project.
const BuildClassPath = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

// Maven returns a quiet run of it.
func Maven(args ...string) *exec.Cmd {
	mvn := exec.Command("mvn", append([]string{"-B", "-q"}, args...)...)
	mvn.Env = append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+SmallJVM[0])
	return mvn
}

// MavenRepository returns a local repository that the test has to itself, and the environment that selects it.
// It is kept for its plugins, and is not the user's own, in which another release may be installed.
func MavenRepository(t testing.TB) (repository string, env []string) {
	t.Helper()
	cache, err := os.UserCacheDir()
	testkit.Must(t, err)
	repository = filepath.Join(cache, "sluice", "maven")
	testkit.Must(t, os.MkdirAll(repository, 0o700))
	turn := flock.New(repository + ".lock")
	testkit.Must(t, turn.Lock())
	t.Cleanup(func() { testkit.Must(t, turn.Close()) })
	return repository, []string{fmt.Sprint("MAVEN_OPTS=", os.Getenv("MAVEN_OPTS"), " ", SmallJVM[0], " -Dmaven.repo.local=", repository)}
}

// Resolve returns the class path of a POM's dependencies, which its parents in the checkout may decide too.
func Resolve(pom string, parents ...string) (string, error) {
	var text []byte
	for _, file := range append(parents, pom) {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		text = append(text, content...)
	}
	for range 2 {
		dir, err := Cached(text, func(dir string) error {
			return Run(Maven("-f", pom, BuildClassPath, "-Dmdep.outputFile="+filepath.Join(dir, "jars")))
		})
		if err != nil {
			return "", err
		}
		jars, err := os.ReadFile(filepath.Join(dir, "jars"))
		if err == nil && !slices.ContainsFunc(filepath.SplitList(string(jars)), missing) {
			return string(jars), nil
		}
		if err := os.RemoveAll(dir); err != nil { // Maven's repository was emptied since
			return "", err
		}
	}
	return "", fmt.Errorf("the jars that Maven lists for %s do not exist", pom)
}

// Compile returns a directory with the classes of the roots, and of the sources that they use.
// Options for javac may come before the roots.
func Compile(jars string, sources map[string][]byte, roots []string) (string, error) {
	return Cached(fmt.Appendf(nil, "%q %q %q", jars, sources, roots), func(dir string) error {
		for file, text := range sources {
			if err := os.WriteFile(filepath.Join(dir, file), text, 0o600); err != nil {
				return err
			}
		}
		options := []string{"-J" + SmallJVM[0], "-encoding", "UTF-8", "-parameters", "-proc:none", "-cp", jars, "-sourcepath", "."}
		javac := exec.Command("javac", append(options, roots...)...)
		javac.Dir = dir
		return Run(javac)
	})
}

// JavaSources returns the Java files in a directory, by name.
func JavaSources(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sources := make(map[string][]byte)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".java") {
			if sources[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return sources, nil
}
