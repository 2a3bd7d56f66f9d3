// Package jvm runs Maven and javac for tests. What they make is kept between runs, under a hash of
// its inputs, since starting Maven takes longer than most tests.
package jvm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Small makes a JVM start quickly and leave the processors to the nodes.
var Small = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"}

const buildClassPath = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"

// Maven returns a quiet run of it.
func Maven(args ...string) *exec.Cmd {
	mvn := exec.Command("mvn", append([]string{"-B", "-q"}, args...)...)
	mvn.Env = append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+Small[0])
	return mvn
}

// Resolve returns the class path of a POM's dependencies.
func Resolve(pom string) (string, error) {
	text, err := os.ReadFile(pom)
	if err != nil {
		return "", err
	}
	for range 2 {
		dir, err := Cached(text, func(dir string) error {
			return Run(Maven("-f", pom, buildClassPath, "-Dmdep.outputFile="+filepath.Join(dir, "jars")))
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
func Compile(jars string, sources map[string][]byte, roots []string) (string, error) {
	return Cached(fmt.Appendf(nil, "%q %q %q", jars, sources, roots), func(dir string) error {
		for file, text := range sources {
			if err := os.WriteFile(filepath.Join(dir, file), text, 0o600); err != nil {
				return err
			}
		}
		options := []string{"-J" + Small[0], "-encoding", "UTF-8", "-parameters", "-proc:none", "-cp", jars, "-sourcepath", "."}
		javac := exec.Command("javac", append(options, roots...)...)
		javac.Dir = dir
		return Run(javac)
	})
}

// Cached returns the directory that build filled for these inputs, in this run or an earlier one.
func Cached(inputs []byte, build func(dir string) error) (string, error) {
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

// Sources returns the Java files in a directory, by name.
func Sources(dir string) (map[string][]byte, error) {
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

// Run runs a tool to its end. An error has what it printed.
func Run(tool *exec.Cmd) error {
	if out, err := tool.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; the test's doc.go lists the packages to install\n%s", tool.Args[0], err, out)
	}
	return nil
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}
