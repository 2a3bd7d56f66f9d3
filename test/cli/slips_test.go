package cli

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestASlipOnTheCommandLineIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	n := proc.Start(t, 1).Nodes[0]
	tomorrow := time.Now().Add(24 * time.Hour).Format(time.RFC3339)
	withInput(n.Command("publish", "jobs", "--lines", "--at", tomorrow), "\xff\xfea\x00\r\x00\n\x00b\x00").Output(t)
	exits(t, n.Command("publish", "jobs", "late", "--at", "2001-01-01T00:00:00Z"), 0, "has passed")
	for line, says := range map[string]string{
		"publish jobs x --dealy 5m":                  "--dealy (argument 4); did you mean --delay?",
		"publish jobs x -count 2":                    "(argument 4); did you mean --count?",
		"publish jobs x y":                           `unexpected "y"`,
		"publish jobs x --at 2027-01-05T09:00:00":    "no time zone",
		"publish jobs x --delay 1s --at " + tomorrow: "give one of them",
		"publish jobs x --ttl 1h --at " + tomorrow:   "expire before it is due",
		"queue purge jobs --force --tenant=a":        "--tenant (argument 5)",
		"queue purge jobs a --force":                 `unexpected "a"`,
		"consume jobs --snooze 1s":                   "needs --exec",
		"consume jobs --exec=":                       "--exec is empty",
		"consume jobs --exec=: --snooze-status 65":   "both hopeless and snooze",
		"queue list --server " + n.URL():             "HTTP port",
	} {
		exits(t, n.Command(strings.Fields(line)...), 2, says)
	}
	exits(t, n.Command("queue", "list", "--server", n.IP+":7401"), 1, "an HTTP port")
	exits(t, n.Command("ready", "http://"+n.Addr()), 1, "a URL names the HTTP port")
	exits(t, n.Command("ready", "https://"+n.IP+":7401"), 1, "the node has no TLS")
	equal(t, counts(t, n, "jobs"), queueCounts{Ready: 1, Delayed: 2})
}

func TestAMistypedNameIsMatchedOnlyWithThoseThatMayBeViewed(t *testing.T) {
	t.Parallel()
	n := proc.Start(t, 1, "--allow-anonymous").Nodes[0]
	n.Sluice("publish", "emails", "x")
	n.Sluice("quota", "set", "smtp", "--rate", "1/s")
	n.Sluice("quota", "set", "site", "--rate", "1/s")
	withInput(n.Command("user", "add", "root", "--admin", ">"), "a long password\n").Output(t)
	withInput(n.Command("user", "add", "ann", "--view", "emials,stmp", "--acquire", "site,stmp"), "a long password\n").Output(t)
	for line, meant := range map[string]string{
		"queue show emials": "emails", "explain emials": "emails", "quota show stmp": "smtp", "quota acquire site,stmp": "smtp",
	} {
		c := n.Command(strings.Fields(line)...)
		exits(t, c, 1, `did you mean "`+meant+`"?`)
		c.Env = append(c.Env, "SLUICE_USER=ann", "SLUICE_PASSWORD=a long password")
		if said := c.Run(t).Stderr; !strings.Contains(said, "there is no") || strings.Contains(said, meant) {
			t.Errorf("%s tells ann: %s", line, said)
		}
	}
}

func TestForgottenTLSIsNamed(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // of a certificate
	donor.Close()
	pair := donor.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	testkit.Must(t, err)
	file := filepath.Join(t.TempDir(), "pair.pem")
	testkit.Must(t, os.WriteFile(file, append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))

	n := proc.New(t, 1, "--tls-cert", file, "--tls-key", file).Nodes[0]
	n.Start()
	awaitText(t, func() string { return n.Command("queue", "list").Run(t).Stderr }, "needs TLS")
	exits(t, n.Command("queue", "list", "--server", "sluices://"+n.Addr()), 1, "certificate", "--tls-ca")
	exits(t, n.Command("backup", filepath.Join(t.TempDir(), "backup")), 1, "if the node has TLS")
}
