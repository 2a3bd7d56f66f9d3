package surface

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

var (
	// A word in quotes may end in = where a variable is set for a child process.
	quotedWord = regexp.MustCompile(`"(\w+)=?"`)
	codeWord   = regexp.MustCompile("`(\\w+)`")
)

// addSource lists what a program cannot be asked for: the variables that its code names, and the
// error codes that both its code and its manual do.
func (s Surface) addSource(t *testing.T, source string) {
	quoted := map[string]bool{}
	tree := os.DirFS(source)
	testkit.Must(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		switch {
		case path == "test" || path == "bench" || path == "examples":
			return fs.SkipDir
		case err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return err
		}
		code, err := fs.ReadFile(tree, path)
		if bytes.HasPrefix(code, []byte("//go:build faults")) {
			return err // no release has it
		}
		for _, match := range quotedWord.FindAllSubmatch(code, -1) {
			quoted[string(match[1])] = true
		}
		return err
	}))

	for word := range quoted {
		if strings.HasPrefix(word, "SLUICE_") && word != "SLUICE_" {
			s.add("variables of other commands", word)
		}
	}
	_, codes, _ := strings.Cut(manualPage(t, source, "protocol.md"), "| Code |")
	codes, _, _ = strings.Cut(codes, "\n\n")
	for _, code := range rowNames(codes) {
		if quoted[code] {
			s.add("error codes", code)
		}
	}
}

func manualPage(t *testing.T, source, name string) string {
	page, err := os.ReadFile(filepath.Join(source, "docs", name))
	testkit.Must(t, err)
	return string(page)
}

// rowNames lists the words in backquotes in the first column of Markdown tables.
func rowNames(page string) (names []string) {
	for line := range strings.Lines(page) {
		if row, ok := strings.CutPrefix(line, "|"); ok {
			cell, _, _ := strings.Cut(row, "|")
			for _, match := range codeWord.FindAllStringSubmatch(cell, -1) {
				names = append(names, match[1])
			}
		}
	}
	return names
}
