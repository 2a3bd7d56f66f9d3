//go:build activemq

package activemq

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A stack is a set of libraries, which testdata/NAME/pom.xml names, and the Java programs
// beside that file.
type stack struct {
	// classPath resolves and compiles when first called. Both results are kept between runs
	// under a hash of their inputs, since starting Maven takes longer than most tests.
	classPath func() (string, error)
}

// everyClient names the scenarios that run with each line of ActiveMQ's client.
var everyClient = []string{"Messages", "Acks", "Destinations", "Flow", "Spring", "Xa", "Refusals"}

var (
	client5  = newStack("client5", "javax", everyClient...)
	client6  = newStack("client6", "jakarta", everyClient...)
	boot     = newStack("boot", "jakarta")
	camel    = newStack("camel", "jakarta")
	narayana = newStack("narayana", "jakarta")
)

const buildClassPath = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

// newStack describes a stack whose JMS is in the package api.jms. Its programs may use the
// classes in testdata, which are moved to that package; those named in shared are compiled
// even if none does.
func newStack(name, api string, shared ...string) stack {
	return stack{sync.OnceValues(func() (string, error) {
		dir := filepath.Join("testdata", name)
		jars, err := resolve(filepath.Join(dir, "pom.xml"))
		if err != nil {
			return "", err
		}
		own, err := readSources(dir)
		if err != nil {
			return "", err
		}
		sources, err := readSources("testdata")
		if err != nil {
			return "", err
		}
		for file, text := range sources {
			sources[file] = bytes.ReplaceAll(text, []byte("javax.jms"), []byte(api+".jms"))
		}
		maps.Copy(sources, own)
		roots := slices.Sorted(maps.Keys(own))
		for _, class := range shared {
			roots = append(roots, class+".java")
		}
		classes, err := compile(jars, sources, roots)
		return classes + ":" + jars, err
	})}
}

// java returns the command that runs a class of the stack. Options for the JVM may come first.
func (s stack) java(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	classPath, err := s.classPath()
	if err != nil {
		t.Fatal(err)
	}
	return command(t, "java", slices.Concat([]string{"-cp", classPath, "-Donly=" + *only}, smallJVM, args)...)
}

// resolve returns the class path of a POM's dependencies.
func resolve(pom string) (string, error) {
	text, err := os.ReadFile(pom)
	if err != nil {
		return "", err
	}
	for range 2 {
		dir, err := cached(text, func(dir string) error {
			mvn := exec.Command("mvn", "-B", "-q", "-f", pom, buildClassPath, "-Dmdep.outputFile="+filepath.Join(dir, "jars"))
			mvn.Env = append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+smallJVM[0])
			return runTool(mvn)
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

// compile returns a directory with the classes of the roots, and of the sources that they use.
func compile(jars string, sources map[string][]byte, roots []string) (string, error) {
	return cached(fmt.Appendf(nil, "%q %q %q", jars, sources, roots), func(dir string) error {
		for file, text := range sources {
			if err := os.WriteFile(filepath.Join(dir, file), text, 0o600); err != nil {
				return err
			}
		}
		options := []string{"-J" + smallJVM[0], "-encoding", "UTF-8", "-parameters", "-proc:none", "-cp", jars, "-sourcepath", "."}
		javac := exec.Command("javac", append(options, roots...)...)
		javac.Dir = dir
		return runTool(javac)
	})
}

// cached returns the directory that build filled for these inputs, in this run or an earlier one.
func cached(inputs []byte, build func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	root = filepath.Join(root, "sluice", "java")
	dir := filepath.Join(root, fmt.Sprintf("%x", sha256.Sum256(inputs)))
	if !missing(dir) {
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	draft, err := os.MkdirTemp(root, "draft")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft) //nolint:errcheck // a draft that stays is never read
	if err := build(draft); err != nil {
		return "", err
	}
	if err := os.Rename(draft, dir); err != nil && missing(dir) { // another run may have been first
		return "", err
	}
	return dir, nil
}

func readSources(dir string) (map[string][]byte, error) {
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

func runTool(tool *exec.Cmd) error {
	if out, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; doc.go lists the packages to install\n%s", tool.Args[0], err, out)
	}
	return nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}
