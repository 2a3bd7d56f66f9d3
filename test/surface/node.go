package surface

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// api is the HTTP port of a running node.
type api struct {
	t   *testing.T
	url string
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (a api) call(method, path, body string) answer {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	testkit.Must(a.t, err)
	response, err := (&http.Client{Timeout: testkit.Patience}).Do(request)
	testkit.Must(a.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testkit.Must(a.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (a api) want(status int, method, path, body string) string {
	a.t.Helper()
	got := a.call(method, path, body)
	if got.status != status {
		a.t.Fatalf("%s %s: got %d, want %d: %s", method, path, got.status, status, got.body)
	}
	return got.body
}

// addNode lists what a running node answers to.
func (s Surface) addNode(t *testing.T, binary, source string) {
	c := proc.New(t, 1)
	c.Nodes[0].Program = binary
	c.Start()
	defer c.Kill()

	// Some metrics appear only with a queue, a refusal or a breaker.
	node := api{t, c.Nodes[0].URL()}
	node.want(http.StatusOK, http.MethodPut, "/v1/policy", `
queues: {jobs: {publish_quota: api}}
quotas: {api: {rate: 1/1000d}, calls: {algorithm: breaker}}`)
	node.want(http.StatusCreated, http.MethodPost, "/v1/queues/jobs/messages", "first")
	node.want(http.StatusTooManyRequests, http.MethodPost, "/v1/queues/jobs/messages", "second")

	s.addMetrics(node)
	s.addRoutes(node)
	s.addPolicyKeys(node, rowNames(manualPage(t, source, "policy.md")))
}

var (
	metricType   = regexp.MustCompile(`(?m)^# TYPE (sluice_\w+) (\w+)`)
	metricSeries = regexp.MustCompile(`(?m)^(sluice_\w+)\{(.*)\}`)
	metricLabel  = regexp.MustCompile(`(\w+=)"`)
)

// addMetrics lists each metric with its type and its labels.
func (s Surface) addMetrics(node api) {
	scrape := node.want(http.StatusOK, http.MethodGet, "/metrics", "")
	for _, match := range metricType.FindAllStringSubmatch(scrape, -1) {
		s.add("metric "+match[1], match[2])
	}
	for _, series := range metricSeries.FindAllStringSubmatch(scrape, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			s.add("metric "+series[1], label[1])
		}
	}
}

// addPolicyKeys tries each documented key in each kind of entry. A null changes nothing, and is
// refused only under an unknown key.
func (s Surface) addPolicyKeys(node api, documented []string) {
	for entry, set := range map[string]string{
		"usage":             `{"usage": {%q: null}}`,
		"a queue":           `{"queues": {"jobs": {%q: null}}}`,
		"a queue's breaker": `{"queues": {"jobs": {"breaker": {%q: null}}}}`,
		"a quota":           `{"quotas": {"api": {%q: null}}}`,
		"an override":       `{"quotas": {"api": {"overrides": {"key": {%q: null}}}}}`,
	} {
		for _, key := range documented {
			if node.call(http.MethodPatch, "/v1/policy?dry_run", `{"set": `+fmt.Sprintf(set, key)+`}`).status == http.StatusOK {
				s.add("policy keys of "+entry, key)
			}
		}
	}
}

// addRoutes lists the routes that the node both describes and serves, with their parameters and
// statuses, and the JSON keys of its documents.
func (s Surface) addRoutes(node api) {
	described, err := openapi3.NewLoader().LoadFromData([]byte(node.want(http.StatusOK, http.MethodGet, "/v1/openapi.yaml", "")))
	testkit.Must(node.t, err)
	placeholder := regexp.MustCompile(`\{\w+\}`)
	for path, item := range described.Paths.Map() {
		// No route takes this method, and the refusal names those that the path has.
		allowed := node.call(http.MethodTrace, placeholder.ReplaceAllString(path, "1"), "").header.Get("Allow")
		for method, operation := range item.Operations() {
			if !strings.Contains(allowed, method) {
				continue
			}
			heading := "route " + method + " " + placeholder.ReplaceAllString(path, "{}")
			for _, parameter := range operation.Parameters {
				if parameter.Value.In == openapi3.ParameterInQuery {
					s.add(heading, "?"+parameter.Value.Name)
				}
			}
			for status, response := range operation.Responses.Map() {
				if status == "default" {
					continue
				}
				s.add(heading, status)
				if document := response.Value.Content.Get("application/json"); document != nil {
					s.add(heading, jsonKeys("", document.Schema)...)
				}
			}
		}
	}
}

// jsonKeys lists the paths within a document, such as .nodes.name.
func jsonKeys(prefix string, schema *openapi3.SchemaRef) (keys []string) {
	if schema == nil {
		return nil
	}
	for name, property := range schema.Value.Properties {
		keys = append(keys, prefix+"."+name)
		keys = append(keys, jsonKeys(prefix+"."+name, property)...)
	}
	for _, part := range slices.Concat(schema.Value.AllOf, schema.Value.AnyOf) {
		keys = append(keys, jsonKeys(prefix, part)...)
	}
	return append(keys, jsonKeys(prefix, schema.Value.Items)...)
}
