package security

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const edgeQuota = `{quotas: {edge.api: {rate: 1000/s}}}`

func TestEveryProtocolChecksTheLoginAndTheRights(t *testing.T) {
	d := locked(t)
	d.expect(http.StatusOK, admin, "PUT /v1/policy", edgeQuota)
	edge := d.add("edge", `{"publish": ["edge.*"], "acquire": ["edge.*"]}`)
	d.everywhere(edge, "")
	d.everywhere(d.add("other", `{"publish": ["other"], "acquire": ["other"], "consume": [">"], "view": [">"]}`), denied)
	for _, l := range []login{anonymous, {"edge", "wrong"}, {"edge", ""}, {"nobody", edge.password}, {"edge", strings.Repeat("long", 100)}} {
		d.everywhere(l, unauthenticated)
	}
	d.expect(http.StatusOK, anonymous, "GET /healthz", "")
	d.expect(http.StatusOK, anonymous, "GET /readyz", "")
	if wrong, unknown := d.http(login{"edge", "x"}, "GET /metrics", ""), d.http(login{"nobody", "x"}, "GET /metrics", ""); wrong.body != unknown.body {
		t.Errorf("the answer tells which users exist: %s and %s", wrong.body, unknown.body)
	}
}

func TestAChangeToAUserEndsTheirConnectionsOnEveryNode(t *testing.T) {
	t.Parallel()
	c := proc.Start(t, 3, seedFlag(t))
	first := door{T: t, node: c.Nodes[0]}
	bystander, _ := first.stomp(admin)
	const rights = `{"publish": ["edge.>"], "acquire": ["edge.>"]}`
	first.expect(http.StatusOK, admin, "PUT /v1/policy", edgeQuota)
	for name, change := range map[string]struct {
		make func(login)
		then string
	}{
		"removed":  {func(l login) { first.expect(http.StatusOK, admin, "DELETE /v1/users/"+l.user, "") }, unauthenticated},
		"password": {func(l login) { first.set(login{l.user, "another"}, rights) }, unauthenticated},
		"rights":   {func(l login) { first.set(login{user: l.user}, `{"view": [">"]}`) }, denied},
	} {
		l := first.add(name, rights)
		var farewells []func() string
		for _, n := range c.Nodes {
			d := door{T: t, node: n}
			s, stompRefused := d.stomp(l)
			o, openWireRefused := d.openWire(l)
			if stompRefused+openWireRefused != "" {
				t.Fatalf("%s: a new user is refused: %q, %q", n.Name, stompRefused, openWireRefused)
			}
			farewells = append(farewells, s.next, o.next)
		}
		native, err := client.Dial(first.patient(), c.Nodes[1].Addr(), client.Credentials(l.user, l.password), client.GiveUpAfter(3*time.Second))
		testkit.Must(t, err)
		defer native.Close()
		change.make(l)
		for _, next := range farewells {
			if got := next(); got != unauthenticated {
				t.Errorf("%s: a connection heard %q", name, got)
			}
		}
		for _, n := range c.Nodes { // no remembered login outlives the change
			door{T: t, node: n}.everywhere(l, change.then)
		}
		if _, err := native.Publish(first.patient(), "edge.api", nil); err == nil {
			t.Errorf("%s: a client that was connected can still publish", name)
		}
	}
	if refused := bystander.do("SEND", "destination:/queue/q"); refused != "" {
		t.Errorf("another user's connection suffered: %s", refused)
	}
}

func TestTheFirstUserClosesAnOpenNodeAndPasswordsLeaveNoTrace(t *testing.T) {
	t.Parallel()
	d := door{T: t, node: proc.Start(t, 1, "--log-level=debug").Nodes[0]}
	early, _ := d.stomp(login{"admin", "not checked while there are no users"})
	d.exits(1, "--admin '>'", d.command(anonymous, "secret\n", "user", "add", "shop", "--publish", "orders"))
	d.exits(2, "standard input", d.command(anonymous, "", "user", "add", "admin", "--admin", ">"))
	d.exits(0, "", d.command(anonymous, admin.password+"\n", "user", "add", "admin", "--admin", ">"))
	if got := early.next(); got != unauthenticated {
		t.Errorf("a connection from before the first user heard %q", got)
	}
	d.exits(1, "SLUICE_PASSWORD", d.command(anonymous, "", "queue", "list"))

	shop := login{"shop", "the shop's pass phrase"}
	d.exits(0, "", d.command(admin, shop.password, "user", "add", "shop", "--publish", "orders.>,refunds"))
	d.exits(0, "", d.node.Command("publish", "refunds", "x", "--user", "shop", "--password-file", write(t, shop.password)))
	d.exits(1, "nobody to manage", d.command(admin, "", "user", "remove", "admin", "--force"))
	d.expect(http.StatusUnauthorized, login{shop.password, shop.password}, "GET /v1/queues", "")
	listed := d.command(admin, "", "user", "list").Output(t)
	if !strings.Contains(listed, "orders.>,refunds") {
		t.Errorf("the list lacks the shop's rights:\n%s", listed)
	}

	shown := listed + d.expect(http.StatusOK, admin, "GET /v1/users", "") + d.command(admin, "", "export").Output(t) +
		d.expect(http.StatusBadRequest, admin, "PUT /v1/users/x", `{"`+shop.password+`": 1}`) + d.node.Terminate().Stderr
	if strings.Contains(shown, "pass phrase") || strings.Contains(shown, "$2a$") {
		t.Errorf("a password or its hash was shown:\n%s", shown)
	}
	hashes := 0
	testkit.Must(t, filepath.WalkDir(d.node.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if hashes += bytes.Count(content, []byte("$2a$")); bytes.Contains(content, []byte("pass phrase")) {
			t.Errorf("%s holds a password", path)
		}
		return err
	}))
	if hashes == 0 {
		t.Error("no hash is stored in the clear, so this search would not have found a password either")
	}
}

func TestTheSeedAddsOnlyAFirstUserAndNoGapIsLeftOpen(t *testing.T) {
	t.Parallel()
	c := proc.New(t, 2, seedFlag(t))
	d := door{T: t, node: c.Nodes[0]}
	d.node.Start()
	testkit.Eventually(t, func() error { return d.node.Get("/healthz", new(struct{})) })
	d.expect(http.StatusServiceUnavailable, anonymous, "GET /v1/cluster", "") // alone, it cannot add the user
	d.expect(http.StatusServiceUnavailable, admin, "GET /v1/cluster", "")
	c.Start()
	d.expect(http.StatusUnauthorized, anonymous, "GET /v1/cluster", "")

	changed := login{"admin", "changed"}
	d.set(changed, `{"admin": [">"]}`)
	c.Kill()
	c.Start()
	d.expect(http.StatusUnauthorized, admin, "GET /v1/users", "")
	d.exits(0, "", d.command(changed, "", "user", "remove", "admin", "--force"))
	d.everywhere(anonymous, unauthenticated)

	d.node.Terminate()
	c.Start()
	d.expect(http.StatusOK, admin, "GET /v1/users", "")
}

func TestAllowAnonymousLetsInNoNameButNoWrongPassword(t *testing.T) {
	d := locked(t, "--allow-anonymous")
	d.expect(http.StatusOK, anonymous, "PUT /v1/policy", edgeQuota)
	d.everywhere(anonymous, "")
	d.everywhere(login{"admin", "wrong"}, unauthenticated)
}

func TestANodeDoesNotStartOnSettingsThatLeaveItOpen(t *testing.T) {
	t.Parallel()
	d, ip := door{T: t}, proc.FreshIP(t)
	serve := func(flags ...string) proc.Command {
		return proc.Command{Args: append([]string{"serve", "--bind", ip}, flags...)}
	}
	// A documentation address, which no machine has: even without the guard nothing would listen.
	d.exits(2, "--admin-password-file", serve("--bind", "192.0.2.1"))
	d.exits(2, "0 bytes", serve("--admin-password-file", write(t, "\n")))
	d.exits(2, "missing", serve("--admin-password-file", "missing"))
	d.exits(2, "--tls-key", serve("--tls-cert", write(t, "")))
	d.exits(1, "PEM", serve("--tls-cert", write(t, ""), "--tls-key", write(t, "")))
}

func TestAPeerWithAnotherSecretGetsNowhere(t *testing.T) {
	t.Parallel()
	c := proc.Start(t, 1)
	stranger := c.Add("--cluster-secret-file", write(t, strings.Repeat("another secret ", 4)), "--expect", "1")
	c.Nodes[0].Sluice("publish", "payroll", "private")
	stranger.Start()
	stranger.WaitReady() // having found nobody, it founds a cluster of its own
	for _, n := range c.Nodes {
		var status struct{ Nodes []struct{ Name string } }
		if testkit.Must(t, n.Get("/v1/cluster", &status)); len(status.Nodes) != 1 {
			t.Errorf("%s sees %v", n.Name, status.Nodes)
		}
	}
	door{T: t, node: stranger}.expect(http.StatusNotFound, anonymous, "GET /v1/queues/payroll", "")
}
