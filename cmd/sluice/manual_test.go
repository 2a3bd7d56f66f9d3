package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

const repository = "../.."

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	// commandLine ends where the shell takes over.
	commandLine = regexp.MustCompile(`(?m)(?:^ *|\$ |\| )sluice ((?:'[^']*'|"[^"]*"|[^\n#<>&|])*)`)
	shellWord   = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// files reads what the patterns match, by path.
func files(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(repository, pattern))
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func manual(t *testing.T) map[string]string { return files(t, "*.md", "docs/*.md") }

func eachBlock(t *testing.T, languages string, visit func(page, code string)) {
	t.Helper()
	wanted, found := regexp.MustCompile("^("+languages+")$"), false
	for page, text := range manual(t) {
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if wanted.MatchString(block[1]) {
				found = true
				visit(page, block[2])
			}
		}
	}
	if !found {
		t.Fatalf("the manual has no block of %s", languages)
	}
}

func TestTheManualsCommandsParse(t *testing.T) {
	eachBlock(t, "sh|console|", func(page, code string) {
		for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", ""), -1) {
			args := shellWord.FindAllString(line[1], -1)
			for i, arg := range args {
				args[i] = strings.Trim(arg, `'"`)
			}
			cmd, args, err := rootCommand().Find(args)
			if err == nil {
				err = cmd.ParseFlags(args)
			}
			if err == nil {
				err = cmd.ValidateArgs(cmd.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: sluice %s: %v", page, line[1], err)
			}
		}
	})
}

func TestTheManualsGoIsQuotedFromExamplesThatRun(t *testing.T) {
	// A page leaves out the error checks when it quotes an example.
	bare := func(code string) string {
		return strings.Join(strings.Fields(strings.ReplaceAll(code, "check(err)", "")), " ")
	}
	var examples strings.Builder
	for _, source := range files(t, "client/example_test.go", "client/middleware/example_test.go", "client/otelsluice/example_test.go",
		"sluicetest/example_test.go", "internal/testkit/clustertest/example_test.go") {
		examples.WriteString(bare(source))
	}
	eachBlock(t, "go", func(page, code string) {
		if !strings.Contains(examples.String(), bare(code)) {
			t.Errorf("%s has Go that is in no example:\n%s", page, code)
		}
	})
}

func TestTheManualListsEveryNodeSetting(t *testing.T) {
	page := manual(t)[filepath.Join(repository, "docs/cli.md")]
	serveCommand().Flags().VisitAll(func(f *pflag.Flag) {
		if !strings.Contains(page, "`--"+f.Name+"`") {
			t.Errorf("docs/cli.md does not have --%s", f.Name)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for page, text := range pages {
		for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func anchors(page string) []string {
	var all []string
	for _, h := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}
