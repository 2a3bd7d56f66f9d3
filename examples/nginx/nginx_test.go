//go:build nginx

// Package nginx tests nginx.conf with a real nginx: go test -tags nginx ./examples/nginx
package nginx

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

const policy = `quotas: {api: {rate: 3/h, per: key}}`

// start runs nginx.conf on addresses of its own, with further edits as pairs of old and new
// text, before an application that echoes the body it is sent. It returns nginx's URL.
func start(t *testing.T, cluster *sluicetest.Cluster, edits ...string) string {
	t.Helper()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/private" {
			w.WriteHeader(http.StatusForbidden)
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "app:%s", body)
	}))
	t.Cleanup(app.Close)
	address := ports.ForTest(t).String()
	var nodes string
	for _, n := range cluster.Nodes() {
		nodes += "server " + n.AddrOf("http") + ";"
	}

	example, err := os.ReadFile("nginx.conf")
	testkit.Must(t, err)
	edits = append(edits, "server 127.0.0.1:7401;", nodes, "127.0.0.1:8081", app.Listener.Addr().String(), "127.0.0.1:8080", address,
		"timeout 250ms", "timeout 30s", "timeout 2s", "timeout 30s") // the last two for a busy machine
	prefix := t.TempDir()
	config := filepath.Join(prefix, "nginx.conf")
	testkit.Must(t, os.WriteFile(config, []byte(strings.NewReplacer(edits...).Replace(string(example))), 0o600))

	onPath, _ := exec.LookPath("nginx")
	nginx := exec.Command(cmp.Or(onPath, "/usr/sbin/nginx"), "-p", prefix, "-c", config, "-g", "daemon off;")
	nginx.Stderr = t.Output()
	testkit.Must(t, nginx.Start())
	t.Cleanup(func() {
		testkit.Must(t, nginx.Process.Signal(syscall.SIGTERM))
		testkit.Must(t, nginx.Wait())
	})
	testkit.Eventually(t, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return fmt.Errorf("nginx has not started: %w", err)
		}
		return conn.Close()
	})
	return "http://" + address
}

// post sends "hello" from a loopback address, claiming by every means to be somebody new.
func post(t *testing.T, from, url string, want int) (http.Header, string) {
	t.Helper()
	claimed := fmt.Sprint(time.Now().UnixNano())
	request, err := http.NewRequest(http.MethodPost, url+"?key="+claimed, strings.NewReader("hello"))
	testkit.Must(t, err)
	request.Header.Set("X-Real-IP", claimed)
	request.Header.Set("X-Forwarded-For", claimed)
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	if response.StatusCode != want {
		t.Fatalf("got %d %s, want %d", response.StatusCode, body, want)
	}
	return response.Header, string(body)
}

func TestARefusalBecomes429WithRetryAfter(t *testing.T) {
	url := start(t, sluicetest.New(t, sluicetest.Policy(policy)))
	for left := 2; left >= 0; left-- {
		header, body := post(t, "127.0.0.1", url+"/orders", http.StatusOK)
		if body != "app:hello" || !strings.HasPrefix(header.Get("RateLimit"), fmt.Sprintf(`"api";r=%d;t=`, left)) {
			t.Errorf("with %d left: %q, %v", left, body, header)
		}
	}

	header, body := post(t, "127.0.0.1", url+"/page.html", http.StatusTooManyRequests)
	retry := header.Get("Retry-After")
	if wait, err := time.ParseDuration(retry + "s"); err != nil || wait > 20*time.Minute || wait < 15*time.Minute {
		t.Errorf("Retry-After is %q, want about 20 minutes", retry)
	}
	if header.Get("RateLimit") != `"api";r=0;t=`+retry || header.Get("RateLimit-Policy") != `"api";q=3` {
		t.Errorf("the headers are %v", header)
	}
	if !json.Valid([]byte(body)) || !strings.Contains(body, "quota_exceeded") || header.Get("Content-Type") != "application/json" {
		t.Errorf("the body is %s, as %s", body, header.Get("Content-Type"))
	}
	post(t, "127.0.0.2", url+"/orders", http.StatusOK)
}

func TestAKeyThatIsAllowedNothingGets429AndNoTimeToRetry(t *testing.T) {
	url := start(t, sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`quotas: {api: {rate: 3/h, per: key, overrides: {127.0.0.2: {rate: 0/h}}}}`)))
	if header, _ := post(t, "127.0.0.2", url, http.StatusTooManyRequests); header["Retry-After"] != nil {
		t.Errorf("the headers are %v", header)
	}
}

func TestOtherRefusalsStay403(t *testing.T) {
	url := start(t, sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(policy)), "location / {", "location / { deny 127.0.0.3;")
	post(t, "127.0.0.1", url+"/private", http.StatusForbidden)
	post(t, "127.0.0.3", url+"/orders", http.StatusForbidden)
}

func TestNginxMovesToANodeThatRuns(t *testing.T) {
	cluster := sluicetest.New(t, sluicetest.Policy(policy))
	url := start(t, cluster)
	cluster.Followers()[0].Kill()
	for range 3 {
		post(t, "127.0.0.1", url, http.StatusOK)
	}
	post(t, "127.0.0.1", url, http.StatusTooManyRequests)
}

func TestWithNoClusterTheOperatorsChoiceApplies(t *testing.T) {
	cluster := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`quotas: {api: {rate: 1/h}}`))
	strict := start(t, cluster)
	lenient := start(t, cluster, "# proxy_intercept_errors", "proxy_intercept_errors", "# error_page", "error_page")
	post(t, "127.0.0.1", lenient, http.StatusOK)
	post(t, "127.0.0.1", lenient, http.StatusTooManyRequests)

	cluster.Nodes()[0].Kill()
	post(t, "127.0.0.1", strict, http.StatusInternalServerError)
	if _, body := post(t, "127.0.0.1", lenient, http.StatusOK); body != "app:hello" {
		t.Errorf("the application answered %q", body)
	}
}
