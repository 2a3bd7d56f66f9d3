//go:build sdk

package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
	"github.com/sluicemq/sluice/test/toolchain"
)

var sdkLanguages = []language{
	{"java", javaDriver},
	{"python", pythonDriver("blocking_driver.py")},
	{"asyncio", pythonDriver("asyncio_driver.py")},
}

// checkout is the root of the repository.
var checkout = os.DirFS(filepath.Join("..", ".."))

func javaDriver(t testing.TB, fast bool) proc.Command {
	classPath, err := javaClassPath()
	testkit.Must(t, err)
	options := []string{"-XX:+ExitOnOutOfMemoryError", "-cp", classPath, "Driver"}
	if !fast {
		options = slices.Concat(toolchain.SmallJVM, options)
	}
	return proc.Command{Program: "java", Args: options}
}

// javaClassPath has the driver, the client's jar as Maven builds it, and the libraries that it needs.
var javaClassPath = sync.OnceValues(func() (string, error) {
	inputs, err := contents("sdk/java/pom.xml", "sdk/java/sluice-client")
	if err != nil {
		return "", err
	}
	built, err := toolchain.Cached(inputs, func(dir string) error {
		if err := toolchain.CopyTo(dir, checkout, "sdk/java"); err != nil {
			return err
		}
		return toolchain.Run(toolchain.Maven("-f", filepath.Join(dir, "sdk", "java"), "-pl", "sluice-client", "-am", "-DskipTests", "package"))
	})
	if err != nil {
		return "", err
	}
	module := filepath.Join(built, "sdk", "java", "sluice-client")
	libraries, err := toolchain.Resolve(filepath.Join(module, "pom.xml"), filepath.Join(module, "..", "pom.xml"))
	if err != nil {
		return "", err
	}
	jars, err := filepath.Glob(filepath.Join(module, "target", "*.jar"))
	if err != nil {
		return "", err
	}
	// The client must run without its optional library.
	jars = append(jars, slices.DeleteFunc(filepath.SplitList(libraries), func(jar string) bool { return strings.Contains(jar, "opentelemetry") })...)
	classPath := strings.Join(jars, ":")
	sources, err := toolchain.JavaSources(filepath.Join("testdata", "java"))
	if err != nil {
		return "", err
	}
	classes, err := toolchain.Compile(classPath, sources, []string{"-Xlint:all", "-Werror", "Driver.java"})
	return classes + ":" + classPath, err
})

func pythonDriver(script string) func(testing.TB, bool) proc.Command {
	return func(t testing.TB, _ bool) proc.Command {
		packages, err := pythonPackages()
		testkit.Must(t, err)
		path, err := filepath.Abs(filepath.Join("testdata", "python", script))
		testkit.Must(t, err)
		return proc.Command{Program: "python3", Args: []string{"-B", path}, Env: []string{"PYTHONPATH=" + packages}}
	}
}

// pythonPackages is a directory into which pip has installed the client.
var pythonPackages = sync.OnceValues(func() (string, error) {
	version, err := exec.Command("python3", "--version").Output()
	if err != nil {
		return "", err
	}
	sources, err := contents("sdk/python/pyproject.toml", "sdk/python/src")
	if err != nil {
		return "", err
	}
	return toolchain.Cached(append(version, sources...), func(dir string) error {
		return toolchain.Run(exec.Command("python3", "-m", "pip", "install", "-q", "--target", dir, filepath.Join("..", "..", "sdk", "python")))
	})
})

// contents is the names and bytes of the files under those paths, to be hashed.
func contents(paths ...string) (all []byte, _ error) {
	err := toolchain.Walk(checkout, paths, func(path string, content []byte) error {
		all = fmt.Appendf(all, "%q %d\n%s", path, len(content), content)
		return nil
	})
	return all, err
}
