package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const definePlans = "quota set api --rate 1/30d --per key --plan pro:rate=3/30d --plan free:rate=2/30d --plan suspended:rate=0/m"

func nodeWithPlans(t *testing.T) *proc.Node {
	n := oneNode(t)
	typed(n, definePlans).Output(t)
	return n
}

func TestAKeysPlanHoldsAtOnceAndRefillsNothing(t *testing.T) {
	n := nodeWithPlans(t)
	acquire := typed(n, "quota acquire api --key ann")
	acquire.Output(t)
	exits(t, acquire, 3)
	equal(t, n.Sluice("plan", "set", "ann", "pro"), "put key \"ann\" on plan pro\n")
	contains(t, n.Sluice("plan", "set", "ann", "pro"), "already")
	contains(t, acquire.Output(t), "1 of 3 left")
	contains(t, words(n.Sluice("plan", "list")), "free 0 api - pro 1 api ann suspended 0")

	equal(t, decode[struct{ Changed int }](t, n.Sluice("plan", "set", "ann", "suspended", "--json")).Changed, 1)
	exits(t, acquire, 3)
	contains(t, n.Sluice("plan", "unset", "ann"), "off its plan")
	contains(t, n.Sluice("plan", "unset", "ann"), "on no plan")
	equal(t, balance(t, n, "api", "ann").Plan, "")

	exits(t, typed(n, "plan set ann gold"), 1, `no quota has a plan "gold"`)
	exits(t, typed(n, "plan list gold"), 1, `no quota has a plan "gold"`)
	exits(t, typed(n, "plan set pro-* pro"), 2, "looks like a pattern")
	exits(t, n.Command("plan", "set", "ann", ""), 2, "plan unset")
	exits(t, n.Command("plan", "unset", "\xff"), 2, "not UTF-8")
	contains(t, n.Sluice("__complete", "plan", "set", "ann", "p"), "pro\n")
	contains(t, n.Sluice("__complete", "plan", "list", "f"), "free\n")
}

func TestAPlansKeysAreListedAsTextAndReadBack(t *testing.T) {
	n := nodeWithPlans(t)
	keys := []string{"\x1b[2J\r\nrow", " padded ", "..", "a/b?c=%2F", "key", `say "a,b"`, "東京"}
	for _, key := range keys {
		n.Sluice("plan", "set", key, "pro")
	}
	contains(t, n.Sluice("plan", "list"), `\x1b[2J\r\nrow,  padded , .., ...`)
	file := n.Sluice("plan", "list", "pro")
	for _, key := range keys {
		n.Sluice("plan", "unset", key)
	}
	equal(t, n.Sluice("plan", "list", "pro"), "key,plan\n")

	equal(t, withInput(typed(n, "plan import -"), file).Output(t), "imported 7 rows; 7 changed a key's plan\n")
	var got []string
	for _, a := range decode[[]admin.Assignment](t, n.Sluice("plan", "list", "pro", "--json")) {
		got = append(got, a.Key)
	}
	if !slices.Equal(got, keys) {
		t.Errorf("got %q, want %q", got, keys)
	}
}

func TestAnImportChangesNothingUnlessTheWholeFileIsRight(t *testing.T) {
	n := nodeWithPlans(t)
	const rows = "\ufeffCustomer;Plan\r\nann;pro\r\nbob;free\r\n"
	exits(t, n.Command("plan", "import", writeFile(t, "customers.csv", rows+"cy;por\r\n")), 1, "customers.csv: line 4", `did you mean "pro"?`)
	exits(t, withInput(typed(n, "plan import -"), rows+"ann;free\r\n"), 1, "line 4", "line 2", "--keep-last", "nothing was changed")
	exits(t, typed(n, "plan import missing.csv"), 1, "missing.csv: no such file")
	contains(t, withInput(typed(n, "plan import - --dry-run"), rows).Output(t), "would import 2 rows")
	equal(t, balance(t, n, "api", "ann").Plan, "")

	withInput(typed(n, "plan import - --keep-last"), rows+"ann;free\r\n").Output(t)
	withInput(typed(n, "plan import - --unset-empty"), "bob,\n").Output(t)
	equal(t, n.Sluice("plan", "list", "free"), "key,plan\nann,free\n")
}

func TestAViewerSeesPlansWithoutTheirKeys(t *testing.T) {
	t.Parallel()
	n := proc.Start(t, 1, "--allow-anonymous").Nodes[0]
	typed(n, definePlans).Output(t)
	n.Sluice("plan", "set", "a-secret", "pro")
	withInput(typed(n, "user add root --admin >"), "a long password\n").Output(t)
	withInput(typed(n, "user add ann --view >"), "a long password\n").Output(t)
	asAnn := func(line string) proc.Command {
		c := typed(n, line)
		c.Env = append(c.Env, "SLUICE_USER=ann", "SLUICE_PASSWORD=a long password")
		return c
	}
	contains(t, words(asAnn("plan list").Output(t)), "pro 1 api - ")
	equal(t, strings.Contains(asAnn("plan list --json").Output(t), "a-secret"), false)
	exits(t, asAnn("plan list pro"), 1, "admin")
	exits(t, asAnn("plan set a-secret free"), 1, "admin")
}

func TestAnImportOutlastsItsNodeAndItsLeader(t *testing.T) {
	t.Parallel()
	const rows = 60_000
	c := proc.Start(t, 3)
	leader := c.Leader()
	typed(leader, definePlans).Output(t)
	var file strings.Builder
	file.WriteString("key,plan\n")
	for i := range rows {
		fmt.Fprintf(&file, "customer-%040d,pro\n", i)
	}
	other := c.Others(leader)[0]
	importing := withInput(proc.Command{Args: []string{"plan", "import", "-", "--json", "--server", leader.Addr() + "," + other.Addr()}}, file.String()).Start(t)
	testkit.Await(t, "the first keys", func() (plans []admin.PlanInfo) {
		_ = other.Get("/v1/plans", &plans) // asked again
		return plans
	}, func(plans []admin.PlanInfo) bool {
		return slices.ContainsFunc(plans, func(p admin.PlanInfo) bool { return p.Keys > 0 })
	})
	leader.Kill()

	result := importing.Wait()
	if result.Status != 0 {
		t.Fatalf("the import failed: %s", result.Stderr)
	}
	t.Log(result.Stdout)
	equal(t, decode[struct{ Rows int }](t, result.Stdout).Rows, rows)
	equal(t, other.Sluice("plan", "list", "pro"), file.String())
}
