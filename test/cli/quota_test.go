package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/test/proc"
)

// words undoes a table's alignment.
func words(table string) string { return strings.Join(strings.Fields(table), " ") }

// typed is a command line with no spaces in its arguments.
func typed(n *proc.Node, line string) proc.Command { return n.Command(strings.Fields(line)...) }

func balance(t *testing.T, n *proc.Node, quota, key string) admin.Balance {
	t.Helper()
	return decode[admin.Balance](t, n.Sluice("quota", "show", quota, "--key", key, "--json"))
}

func TestABalanceIsShownWithoutSpendingAndCanBeReset(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set api --algorithm sliding-window --rate 5/30d --per key --override bob:rate=9/30d").Output(t)
	typed(n, "quota acquire api --key ann -n 2").Output(t)
	typed(n, "quota acquire api --key bob").Output(t)
	for range 2 {
		contains(t, words(n.Sluice("quota", "show", "api", "--key", "ann")), "plan - override false rate 5/30d limit 5 remaining 3 used 2 reset in ")
	}
	exits(t, typed(n, "quota reset api"), 1, "give the key")
	contains(t, n.Sluice("quota", "reset", "api", "--key", "ann"), `reset key "ann"`)
	equal(t, *balance(t, n, "api", "ann").Remaining, 5)
	contains(t, words(n.Sluice("quota", "show", "api", "--key", "bob")), "override true", "limit 9 remaining 8")
	contains(t, n.Sluice("quota", "show", "api", "--key", "\x1b[2J&n=1"), `\x1b[2J&n=1`)

	typed(n, "quota set smtp --rate 1/30d").Output(t)
	typed(n, "quota acquire smtp").Output(t)
	exits(t, typed(n, "quota show smtp --key ann"), 1, "smtp")
	exits(t, typed(n, "quota reset smtp --key ann"), 1, "smtp")
	exits(t, typed(n, "quota acquire smtp"), 3)
	typed(n, "quota reset smtp").Output(t)
	typed(n, "quota acquire smtp").Output(t)
	contains(t, n.Sluice("__complete", "quota", "reset", "s"), "smtp\n")
}

func TestEachQuotaHasItsKeyAndCostAndAllOrNoneAreCharged(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set ip --rate 10/30d --per key").Output(t)
	typed(n, "quota set user --rate 6/30d --per key").Output(t)
	both := typed(n, "quota acquire ip,user --key 192.0.2.7 --key-for user=a=b --cost-for user=5")
	contains(t, both.Output(t), "user has 1 of 6 left")
	exits(t, both, 3, `"user"`)
	equal(t, *balance(t, n, "ip", "192.0.2.7").Remaining, 9)
	equal(t, *balance(t, n, "user", "a=b").Remaining, 1)

	for flags, says := range map[string]string{
		"--key a --key b":                 "--key-for QUOTA=KEY",
		"--key-for usr=a":                 `"usr" has a key or a cost, and is not among`,
		"--key-for ann":                   "names no quota",
		"--cost-for ip=1 --cost-for ip=2": "given twice",
		"--cost-for ip=1.5":               "not a whole number",
	} {
		exits(t, typed(n, "quota acquire ip,user "+flags), 2, says)
	}
}

func TestAReservationIsSettledOnce(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set tokens --algorithm sliding-window --rate 10000/30d --per key --reserve-ttl 1h").Output(t)
	reserve := func(cost string) string {
		granted := typed(n, "quota acquire tokens --key ann --reserve --json -n "+cost).Output(t)
		return fmt.Sprint(decode[struct{ Permit uint64 }](t, granted).Permit)
	}
	permit := reserve("8000")
	equal(t, *balance(t, n, "tokens", "ann").Used, 8000)
	exits(t, typed(n, "quota release --used -1 "+permit), 2, "not a whole number")
	equal(t, n.Sluice("quota", "release", permit, "--used", "1200"), "settled permit "+permit+"\n")
	exits(t, typed(n, "quota release --used 0 "+permit), 1, "not held")
	equal(t, *balance(t, n, "tokens", "ann").Used, 1200)

	n.Sluice("quota", "release", reserve("100"), "--used-for", "tokens=300")
	n.Sluice("quota", "release", reserve("50"))
	equal(t, *balance(t, n, "tokens", "ann").Used, 1550)
}

func TestARateIsReadAsItIsMeantOrRefused(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set monthly --rate 1000/month --time-zone Asia/Tokyo --per key --overdraft").Output(t)
	contains(t, n.Sluice("quota", "list"), "rate=1000/month time_zone=Asia/Tokyo overdraft=true")
	tokyo := time.FixedZone("Tokyo", 9*60*60)
	first := func() time.Time {
		year, month, _ := time.Now().In(tokyo).Date()
		return time.Date(year, month+1, 1, 0, 0, 0, 0, tokyo)
	}
	want := first()
	typed(n, "quota acquire monthly --key ann -n 1200").Output(t)
	before, b, after := time.Now(), balance(t, n, "monthly", "ann"), time.Now()
	reset := time.Duration(b.ResetMS) * time.Millisecond
	if first().Equal(want) && (*b.Used != 1200 || before.Add(reset-time.Second).After(want) || after.Add(reset+time.Second).Before(want)) {
		t.Errorf("%d are used until %v, want 1200 until %v", *b.Used, after.Add(reset), want)
	}

	exits(t, typed(n, "quota set api --rate 1000/M"), 2, "write m or month")
	exits(t, typed(n, "quota set api --rate 1.000/s"), 2, "write 1000 or 1")
	exits(t, withInput(typed(n, "apply -"), "quotas:\n  api:\n    rate: 1000/M\n"), 1, "line 3", "ambiguous")

	contains(t, typed(n, "quota set bytes --rate 1KiB/30d").Output(t), "cost: bytes")
	typed(n, "queue set jobs --publish-quota bytes --when-full fail").Output(t)
	n.Sluice("publish", "jobs", strings.Repeat("x", 600))
	exits(t, n.Command("publish", "jobs", strings.Repeat("x", 600)), 3, `"bytes"`)
}

func TestAnOverrideWorksOrIsRefused(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set api --rate 1/h --per key --override banned:rate=0/m --override staff:rate=unlimited").Output(t)
	exits(t, typed(n, "quota acquire api --key banned"), 3, `"api"`)
	equal(t, typed(n, "quota acquire api --key staff -n 1000000").Output(t), "granted\n")
	contains(t, words(n.Sluice("quota", "show", "api", "--key", "staff")), "limit unlimited")
	contains(t, words(n.Sluice("quota", "show", "api")), "- unlimited")
	exits(t, typed(n, "quota set api --override pro-*:rate=9/m"), 1, "looks like a pattern", "sluice plan set")
}

func TestPlansAreDefinedShownAndRemovedWithFlags(t *testing.T) {
	n := oneNode(t)
	const added = `+ quota "api" plan "pro" burst: 20`
	contains(t, typed(n, "quota set api --rate 1/m --per key --plan pro:rate=10/m --plan pro:burst=20 --plan off:rate=0/m").Output(t), added)
	contains(t, n.Sluice("audit"), added)
	contains(t, n.Sluice("quota", "list"), "plans=off,pro")
	contains(t, words(n.Sluice("quota", "show", "api")), "plan off: rate=0/m plan pro: rate=10/m burst=20")

	equal(t, typed(n, "quota set api --unset-plan pro:burst").Output(t), "-"+added[1:]+"\n")
	equal(t, typed(n, "quota set api --unset-plan off").Output(t), "- quota \"api\" plan \"off\" rate: 0/m\n")
	exits(t, typed(n, "quota set api --unset-plan pro:brust"), 1, "did you mean burst?")
	exits(t, typed(n, "quota set api --unset-plan="), 2, "names no plan")
	exits(t, typed(n, "quota set api --plan pro"), 2, "PLAN:SETTING=VALUE")
	equal(t, typed(n, "quota set api --unset plans").Output(t), "- quota \"api\" plan \"pro\" rate: 10/m\n")
}

func TestAQuotaShowsItsPresentLimit(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set backend --algorithm concurrency --limit 200 --adaptive").Output(t)
	typed(n, "quota set cache --rate 500/s --warm-up 30s").Output(t)
	now := *decode[admin.Allowance](t, n.Sluice("quota", "show", "backend", "--json")).Limit
	contains(t, words(n.Sluice("quota", "show", "backend")), "limit 200 adaptive true", fmt.Sprint("limit now ", now))
	contains(t, words(n.Sluice("quota", "list")), fmt.Sprintf("backend 0 0 0 %d %[1]d algorithm", now), "warm_up=30s")
}

func TestADeliveryQuotaShowsWhatItHoldsBack(t *testing.T) {
	n := oneNode(t)
	typed(n, "quota set smtp --rate 1/30d").Output(t)
	typed(n, "queue set emails --delivery-quota smtp").Output(t)
	typed(n, "publish emails hello --count 4").Output(t)
	awaitText(t, typed(n, "consume emails").Start(t).Stdout, "hello")
	awaitText(t, func() string { return words(n.Sluice("quota", "show", "smtp")) }, "waiting 3 callers 0 held messages 3")
	contains(t, words(n.Sluice("quota", "show", "smtp")), "QUEUE HELD BLOCKED emails 3 0")
	contains(t, words(n.Sluice("quota", "list")), "smtp 1 0 3 ")
}
