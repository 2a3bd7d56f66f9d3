package cli

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const apiPolicy = "quotas:\n  api: {rate: 5/s}\n"

// atTerminal gives a command a terminal for its standard input.
func atTerminal(t *testing.T, c proc.Command) (_ proc.Command, keyboard *os.File) {
	keyboard, terminal, err := pty.Open()
	testkit.Must(t, err)
	t.Cleanup(func() { keyboard.Close(); terminal.Close() })
	c.Stdin = terminal
	return c, keyboard
}

func TestApplyAsksAtATerminalAndRefusesAScriptBeforeRemoving(t *testing.T) {
	n := oneNode(t)
	file := writeFile(t, "policy.yaml", apiPolicy)
	typing := func(answer string, flags ...string) proc.Command {
		apply, keyboard := atTerminal(t, n.Command(append([]string{"apply", file}, flags...)...))
		fmt.Fprintln(keyboard, answer)
		return apply
	}
	exits(t, typing("n"), 0) // it removes nothing, so it does not ask

	const removal = "- queue \"jobs\" max_attempts: 3\n"
	for _, c := range []struct {
		apply  proc.Command
		status int
		says   string
	}{
		{typing("n"), 1, removal + "Remove 1 setting that the file leaves out? [y/N]"},
		{typing("y"), 0, "[y/N]"},
		{typing("n", "--force"), 0, ""},
		{n.Command("apply", file), 1, removal + "Nothing was changed"},
		{withInput(n.Command("apply", file, "--json"), "y\n"), 1, "--force"},
		{withInput(n.Command("apply", "-"), apiPolicy), 1, removal},
		{n.Command("apply", file, "--force"), 0, ""},
	} {
		n.Sluice("queue", "set", "jobs", "--max-attempts", "3")
		exits(t, c.apply, c.status, c.says)
		equal(t, strings.Contains(n.Sluice("export"), "jobs"), c.status != 0)
	}
}

func TestAYesCoversOnlyWhatWasListed(t *testing.T) {
	n := oneNode(t)
	n.Sluice("queue", "set", "jobs", "--max-attempts", "3")
	command, keyboard := atTerminal(t, n.Command("apply", writeFile(t, "policy.yaml", apiPolicy)))
	apply := command.Start(t)
	awaitText(t, apply.Stderr, "Remove 1 setting")
	n.Sluice("quota", "set", "smtp", "--rate", "1/s")
	fmt.Fprintln(keyboard, "y")
	awaitText(t, apply.Stderr, "- quota \"smtp\" rate: 1/s\nRemove 2 settings")
	fmt.Fprintln(keyboard, "n")
	equal(t, apply.Wait().Status, 1)
	contains(t, n.Sluice("export"), "jobs", "smtp")
}

func TestAScriptCannotLoseThousandsOfOverrides(t *testing.T) {
	n := oneNode(t)
	const inGit = "quotas:\n  api:\n    rate: 5/s\n    per: key\n"
	var overrides strings.Builder
	for i := range 15_000 {
		fmt.Fprintf(&overrides, "      shop-%d: {rate: 9/s}\n", i)
	}
	withInput(n.Command("apply", "-"), inGit+"    overrides:\n"+overrides.String()+"  smtp: {rate: 1/s}\n").Output(t)
	before := n.Sluice("export")

	refused := withInput(n.Command("apply", "-"), inGit).Run(t)
	equal(t, refused.Status, 1)
	contains(t, refused.Stderr, "15001 settings", `override "shop-0"`, `- quota "smtp" rate`, "and 14990 more")
	equal(t, strings.Count(refused.Stderr, "\n"), 14)
	equal(t, n.Sluice("export"), before)
	equal(t, strings.Count(withInput(n.Command("apply", "-", "--dry-run"), inGit).Output(t), "- quota"), 15_001)
	contains(t, n.Sluice("quota", "show", "api"), "and 14950 more")
}

func TestTwoWhoEditAnExportCannotUndoEachOther(t *testing.T) {
	n := oneNode(t)
	apply := func(file string, flags ...string) proc.Command {
		return withInput(n.Command(append([]string{"apply", "-"}, flags...)...), file)
	}
	apply(apiPolicy).Output(t)
	exported := n.Sluice("export", "--with-tag")
	tag := decode[struct{ Tag string }](t, n.Sluice("export", "--with-tag", "--json")).Tag
	equal(t, exported, "# if-match: "+tag+"\n"+n.Sluice("export"))

	anns, bobs := strings.Replace(exported, "5/s", "50/s", 1), exported+"  smtp: {rate: 1/s}\n"
	fromPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(bobs, "\n", "\r\n"))
	testkit.Must(t, err)
	apply(anns).Output(t)
	for _, late := range []proc.Command{apply(bobs), apply(bobs, "--force"), apply(fromPowerShell), apply(apiPolicy, "--if-match", tag)} {
		exits(t, late, 1, "somebody has changed the policy", "export --with-tag")
	}
	exits(t, apply(bobs, "--if-match", ""), 2, "it is empty")
	contains(t, n.Sluice("export"), "50/s")

	preview := apply(bobs, "--dry-run", "--if-match", "*").Output(t)
	contains(t, preview, "50/s -> 5/s")
	apply(bobs, "--if-match", regexp.MustCompile(`--if-match (\w+)`).FindStringSubmatch(preview)[1]).Output(t)
	contains(t, n.Sluice("export"), "smtp")
}

func TestApplyLeavesKeysOnTheirPlans(t *testing.T) {
	n := oneNode(t)
	apply := func(plans string, flags ...string) proc.Command {
		return withInput(n.Command(append([]string{"apply", "-"}, flags...)...), "quotas: {api: {rate: 5/h, per: key, plans: {"+plans+"}}}")
	}
	apply("pro: {}").Output(t)
	n.Sluice("plan", "set", "ann", "pro")
	exits(t, apply(""), 1, `- quota "api" plan "pro": {}`)
	contains(t, apply("pro: {rate: 9/h}").Output(t), `+ quota "api" plan "pro" rate: 9/h`)

	apply("", "--force").Output(t)
	contains(t, n.Sluice("plan", "list"), `No quota has plan "pro"`)
	apply("pro: {rate: 7/h}").Output(t)
	contains(t, words(n.Sluice("quota", "show", "api", "--key", "ann")), "plan pro", "limit 7")
}
