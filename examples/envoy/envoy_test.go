//go:build envoy

// Package envoy tests envoy.yaml with a real Envoy, from PATH or $ENVOY: go test -tags envoy ./examples/envoy
package envoy

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const policy = `
quotas:
  edge.remote_address: {rate: 20/d, per: key}
  edge.user:           {rate: 2/month, per: key, overrides: {barred: {rate: 0/month}}}
  edge.tokens.user:    {rate: 1000/h, per: key, overdraft: true}`

var binary = cmp.Or(os.Getenv("ENVOY"), "envoy")

// failOpen is the edit that gives Envoy its default, under which an error lifts the limits.
var failOpen = []string{"failure_mode_deny: true", "failure_mode_deny: false"}

type gateway struct {
	*testing.T
	url, admin, node string
}

// start runs envoy.yaml on ports of its own, with further edits as pairs of old and new text,
// before an application whose every answer takes 600 tokens.
func start(t *testing.T, edits ...string) gateway {
	t.Helper()
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(policy))
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Tokens", "600") }))
	t.Cleanup(app.Close)
	address, admin := ports.ForTest(t).String(), ports.ForTest(t).String()
	port := func(address string) string { return "port_value: " + address[strings.LastIndex(address, ":")+1:] }
	edits = append(edits, "port_value: 8080", port(address), "port_value: 8081", port(app.Listener.Addr().String()),
		"port_value: 7404", port(cluster.Nodes()[0].AddrOf("envoy")),
		"static_resources:", "admin: {address: {socket_address: {address: 127.0.0.1, "+port(admin)+"}}}\nstatic_resources:",
		"timeout: 0.25s", "timeout: 30s", "timeout: 2s", "timeout: 30s", "timeout: 5s", "timeout: 30s") // for a busy machine
	example, err := os.ReadFile("envoy.yaml")
	testkit.Must(t, err)
	config := filepath.Join(t.TempDir(), "envoy.yaml")
	testkit.Must(t, os.WriteFile(config, []byte(strings.NewReplacer(edits...).Replace(string(example))), 0o600))

	envoy := exec.Command(binary, "-c", config, "--concurrency", "1", "--disable-hot-restart", "--log-level", "error")
	envoy.Stderr = t.Output()
	testkit.Must(t, envoy.Start())
	t.Cleanup(func() {
		testkit.Must(t, envoy.Process.Signal(syscall.SIGTERM))
		testkit.Must(t, envoy.Wait())
	})
	for _, listener := range []string{admin, address} {
		testkit.Eventually(t, func() error {
			conn, err := net.Dial("tcp", listener)
			if err != nil {
				return fmt.Errorf("envoy has not started: %w", err)
			}
			return conn.Close()
		})
	}
	return gateway{t, "http://" + address, "http://" + admin, cluster.URL()}
}

// get claims to come from a new address each time.
func (g gateway) get(url, user string) (status int, _ http.Header, body string) {
	g.Helper()
	request, err := http.NewRequestWithContext(g.Context(), http.MethodGet, url, nil)
	testkit.Must(g, err)
	request.Header.Set("X-User", user)
	request.Header.Set("X-Forwarded-For", fmt.Sprint("192.0.2.", time.Now().UnixMicro()%250))
	response, err := http.DefaultClient.Do(request)
	testkit.Must(g, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testkit.Must(g, err)
	return response.StatusCode, response.Header, string(content)
}

func (g gateway) expect(path, user string, statuses ...int) (header http.Header, body string) {
	g.Helper()
	for i, want := range statuses {
		var got int
		if got, header, body = g.get(g.url+path, user); got != want {
			g.Fatalf("request %d of %q: got %d %s, want %d", i+1, user, got, body, want)
		}
	}
	return header, body
}

// stat reads one of Envoy's counters, which is absent until it is used.
func (g gateway) stat(name string) int {
	_, _, body := g.get(g.admin+"/stats?filter=^"+name+"$", "")
	n, _ := strconv.Atoi(strings.TrimSpace(strings.TrimPrefix(body, name+":")))
	return n
}

func TestTheExampleIsValidAsItStands(t *testing.T) {
	if output, err := exec.Command(binary, "--mode", "validate", "-c", "envoy.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestARefusedUserSpendsNothingOfTheAddress(t *testing.T) {
	g := start(t, "domain: edge", "domain: edge\n                      enable_x_ratelimit_headers: DRAFT_VERSION_03")
	header, body := g.expect("/", "ann", 200, 200, 429, 429, 429)
	if retry := header.Get("Retry-After"); retry == "" || header.Get("RateLimit") != `"edge.user";r=0;t=`+retry ||
		!strings.HasPrefix(header.Get("X-RateLimit-Limit"), "2, 2;w=2592000") ||
		strings.Join(header["Content-Type"], ",") != "application/json" || !strings.HasPrefix(body, `{"code":"quota_exceeded"`) {
		t.Errorf("the refusal is %v %s", header, body)
	}
	if header, _ = g.expect("/", "barred", 429); header["Retry-After"] != nil {
		t.Errorf("a user who is allowed nothing gets %v", header)
	}
	if _, _, balance := g.get(g.node+"/v1/quotas/edge.remote_address?key=127.0.0.1", ""); !strings.Contains(balance, `"remaining":18`) {
		t.Errorf("the address has %s, want 18 left", balance)
	}
}

func TestTokensAreChargedAfterTheResponse(t *testing.T) {
	g := start(t)
	for spent := 1; spent <= 2; spent++ {
		g.expect("/chat", "ann", 200)
		testkit.Until(t, "Envoy has reported the tokens", func() bool {
			_, _, info := g.get(g.node+"/v1/quotas/edge.tokens.user", "")
			return strings.Contains(info, fmt.Sprintf(`"admitted":%d,`, 2*spent))
		})
	}
	g.expect("/chat", "ann", 429, 429, 429, 429, 429, 429, 429, 429)
	g.expect("/chat", "bob", 200)
}

func TestPingsKeepAnIdleConnection(t *testing.T) {
	g := start(t, "interval: 10s", "interval: 0.01s")
	g.expect("/", "ann", 200)
	const received, pingBytes = "cluster.sluice.upstream_cx_rx_bytes_total", 17
	before := g.stat(received)
	testkit.Until(t, "20 pings are answered", func() bool { return g.stat(received) >= before+20*pingBytes })
	g.expect("/", "ann", 200)
	testkit.Equal(t, "the connections made", g.stat("cluster.sluice.upstream_cx_total"), 1)
}

func TestAHeaderThatIsNotUTF8LiftsNoLimit(t *testing.T) {
	g := start(t, failOpen...)
	g.expect("/", "\xff", 200, 200, 429)
	g.expect("/", "\xfe", 200)
}

func TestARefundIsAnErrorThatLiftsNoLimit(t *testing.T) {
	g := start(t, append([]string{"{number: 0}", "{number: 5, is_negative_hits: true}"}, failOpen...)...)
	for range 20 {
		g.expect("/chat", "ann", 200)
	}
	g.expect("/chat", "ann", 429)
	testkit.Equal(t, "the errors", g.stat("cluster.app.ratelimit.error"), 20)
}
