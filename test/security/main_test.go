package security

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestMain(m *testing.M) {
	testkit.SideBySide(24)
	proc.Main(m)
}

type login struct{ user, password string }

var (
	admin     = login{"admin", "the admin's pass phrase"}
	anonymous = login{}
)

// door is one node as its clients see it.
type door struct {
	*testing.T
	node *proc.Node
	// tls is nil for a node that speaks in the clear.
	tls *tls.Config
}

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func seedFlag(t *testing.T) string { return "--admin-password-file=" + write(t, admin.password+"\n") }

// locked starts one node whose only user is admin.
func locked(t *testing.T, flags ...string) door {
	t.Parallel()
	return door{T: t, node: proc.Start(t, 1, append(flags, seedFlag(t))...).Nodes[0]}
}

// patient is a context for something that must not wait for ever.
func (d door) patient() context.Context {
	ctx, cancel := context.WithTimeout(d.Context(), testkit.Patience)
	d.Cleanup(cancel)
	return ctx
}

type answer struct {
	status int
	header http.Header
	body   string
}

// http sends a line such as "GET /v1/queues", with headers as names and values in turn.
func (d door) http(l login, line, body string, headers ...string) answer {
	d.Helper()
	method, path, _ := strings.Cut(line, " ")
	base := d.node.URL()
	if d.tls != nil {
		base = strings.Replace(base, "http:", "https:", 1)
	}
	request, err := http.NewRequestWithContext(d.patient(), method, base+path, strings.NewReader(body))
	testkit.Must(d.T, err)
	if l != anonymous {
		request.SetBasicAuth(l.user, l.password)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := (&http.Transport{TLSClientConfig: d.tls, DisableKeepAlives: true}).RoundTrip(request)
	testkit.Must(d.T, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testkit.Must(d.T, err)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (d door) expect(status int, l login, line, body string, headers ...string) string {
	d.Helper()
	got := d.http(l, line, body, headers...)
	if got.status != status {
		d.Errorf("%s as %q %q: %d, want %d: %.300s", line, l.user, headers, got.status, status, got.body)
	}
	return got.body
}

// add gives a user rights, written as JSON.
func (d door) add(name, rights string) login {
	d.Helper()
	l := login{name, "password of " + name}
	d.set(l, rights)
	return l
}

func (d door) set(l login, rights string) {
	d.Helper()
	body, err := json.Marshal(map[string]any{"password": l.password, "rights": json.RawMessage(rights)})
	testkit.Must(d.T, err)
	d.expect(http.StatusOK, admin, "PUT /v1/users/"+l.user, string(body))
}

func (d door) dial(l login) (*client.Client, error) {
	c, err := client.Dial(d.patient(), d.node.Addr(), client.Credentials(l.user, l.password), client.TLS(d.tls))
	if err == nil {
		d.Cleanup(func() { c.Close() })
	}
	return c, err
}

func (d door) client(l login) *client.Client {
	d.Helper()
	c, err := d.dial(l)
	testkit.Must(d.T, err)
	return c
}

// command is the command line, logged in and given some input.
func (d door) command(l login, input string, args ...string) proc.Command {
	c := d.node.Command(args...)
	c.Env, c.Stdin = append(c.Env, "SLUICE_USER="+l.user, "SLUICE_PASSWORD="+l.password), strings.NewReader(input)
	return c
}

func (d door) exits(status int, says string, c proc.Command) {
	d.Helper()
	if result := c.Run(d.T); result.Status != status || !strings.Contains(result.Stderr, says) {
		d.Errorf("sluice %v: exit status %d and %q, want %d and %q", c.Args, result.Status, result.Stderr, status, says)
	}
}

// codeOf is a refusal's code, and empty for success.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code
	} else if err != nil {
		return err.Error()
	}
	return ""
}
