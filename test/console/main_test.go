package console

import (
	"cmp"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

// Each would run, load something or break out of its place if it were not escaped.
const (
	hostileName = `"'<img/src=x/onerror=alert(1)//?a=b&c#%2f`
	hostileText = `</pre></title>"'><script>alert(1)</script><img src=x onerror=alert(1)>{{.}}` + "\u202e\x1b"
)

func TestMain(m *testing.M) {
	testkit.SideBySide(4) // browsers wait for their pages' next updates
	m.Run()
}

type site struct {
	*testing.T
	cluster *sluicetest.Cluster
	client  *client.Client
	login   *url.Userinfo
	// url is where the console is served.
	url string
	// via reaches a node that is in memory and of no cluster.
	via *http.Client
}

// newSite starts a node in memory, or as many as the options say.
func newSite(t *testing.T, options ...sluicetest.Option) *site {
	return newSiteOnSockets(t, append(options, sluicetest.InMemory())...)
}

// newSiteOnSockets is newSite on the real clock, as for a browser.
func newSiteOnSockets(t *testing.T, options ...sluicetest.Option) *site {
	cluster := sluicetest.New(t, append([]sluicetest.Option{sluicetest.Nodes(1)}, options...)...)
	return &site{T: t, url: cluster.URL(), cluster: cluster, client: cluster.Dial(client.Name(hostileText), client.OnError(func(error) {}))}
}

// web is a client that can reach url.
func (s *site) web() *http.Client {
	if s.cluster == nil {
		return cmp.Or(s.via, http.DefaultClient)
	}
	return s.cluster.HTTPClient()
}

func (s *site) publish(queue string, count int, body string, options ...client.PublishOption) {
	s.Helper()
	for range count {
		_, err := s.client.PublishAsync(s.Context(), queue, []byte(body), options...)
		testkit.Must(s, err)
	}
	testkit.Must(s, s.client.Flush(s.Context()))
}

type page struct {
	status int
	header http.Header
	html   string
}

var tags = regexp.MustCompile(`<[^>]*>`)

func (p page) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(p.html, " "))), " ")
}

// do sends a request that is written as "METHOD /path", and follows redirects.
func (s *site) do(line string, form url.Values, headers ...string) page {
	s.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(form.Encode()))
	testkit.Must(s, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if secret, given := s.login.Password(); given {
		request.SetBasicAuth(s.login.Username(), secret)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := s.web().Do(request)
	testkit.Must(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	testkit.Must(s, err)
	return page{response.StatusCode, response.Header, string(body)}
}

// expect requires the status, and each of the fragments in the page's text.
func (s *site) expect(line string, form url.Values, status int, fragments ...string) page {
	s.Helper()
	got := s.do(line, form)
	if got.status != status {
		s.Fatalf("%s: status %d, want %d: %s", line, got.status, status, got.text())
	}
	for _, fragment := range fragments {
		if !strings.Contains(got.text(), fragment) {
			s.Fatalf("%s: no %q in: %s", line, fragment, got.text())
		}
	}
	return got
}

func (s *site) await(path, fragment string) {
	s.Helper()
	testkit.Await(s, fmt.Sprintf("%q in %s", fragment, path), func() string { return s.do("GET "+path, nil).text() },
		func(text string) bool { return strings.Contains(text, fragment) })
}

// fillWithHostileText puts it in every place that users can write to, and lists the pages.
func (s *site) fillWithHostileText() (paths []string) {
	s.Helper()
	quoted := `"` + strings.ReplaceAll(hostileName, `"`, `\"`) + `"`
	s.cluster.Apply(`{quotas: {` + quoted + `: {rate: 2/h, per: key}}, queues: {` + quoted + `: {publish_quota: [` + quoted + `]}}}`)
	s.publish(hostileName, 2, hostileText, client.Key(hostileText), client.Header(hostileText, hostileText))
	s.publish(hostileName, 1, "\xff\x00<b>")
	s.publish(strings.Repeat("long", 60), 1, strings.Repeat("x", 100_000), client.Key(strings.Repeat("k", 1000)))
	_, err := s.client.PublishAsync(s.Context(), hostileName, nil, client.Key(hostileText)) // blocks
	testkit.Must(s, err)
	name := "?name=" + url.QueryEscape(hostileName)
	s.await("/console/queue"+name, "1 waiting")
	return []string{
		"/", "/console/queues", "/console/queue" + name, "/console/queue/messages" + name, "/console/quotas", "/console/quota" + name,
		"/console/queues?search=" + url.QueryEscape(hostileText), "/console/queue/messages?name=" + strings.Repeat("long", 60),
	}
}
