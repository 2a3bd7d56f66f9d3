//go:build activemq

package activemq

import (
	"bytes"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluicemq/sluice/test/toolchain"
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

// newStack describes a stack whose JMS is in the package api.jms. Its programs may use the
// classes in testdata, which are moved to that package; those named in shared are compiled
// even if none does.
func newStack(name, api string, shared ...string) stack {
	return stack{sync.OnceValues(func() (string, error) {
		dir := filepath.Join("testdata", name)
		jars, err := toolchain.Resolve(filepath.Join(dir, "pom.xml"))
		if err != nil {
			return "", err
		}
		own, err := toolchain.JavaSources(dir)
		if err != nil {
			return "", err
		}
		sources, err := toolchain.JavaSources("testdata")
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
		classes, err := toolchain.Compile(jars, sources, roots)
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
	return command(t, "java", slices.Concat([]string{"-cp", classPath, "-Donly=" + *only}, toolchain.SmallJVM, args)...)
}
