//go:build promtool

package prometheus

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/sluicetest"
)

func promtool(t *testing.T, input []byte, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Stdin = bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestTheRulesLoadAndFireWhenTheyShould(t *testing.T) {
	promtool(t, nil, "check", "config", "prometheus.yml")
	promtool(t, nil, "test", "rules", "alerts_test.yml")
}

func TestANodeHasEveryMetricThatTheRulesRead(t *testing.T) {
	c := sluicetest.New(t, sluicetest.Nodes(1), sluicetest.Policy(`quotas: {api: {rate: 1/s}}`)).Dial()
	if _, err := c.Publish(t.Context(), "jobs", nil); err != nil {
		t.Fatal(err)
	}
	metrics, err := c.Do(t.Context(), http.MethodGet, "/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	promtool(t, metrics, "check", "metrics")

	rules, err := os.ReadFile("alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`sluice_\w+[a-z]\b`).FindAllString(string(rules), -1) {
		if !bytes.Contains(metrics, []byte("# TYPE "+strings.TrimSuffix(name, "_bucket")+" ")) {
			t.Errorf("the rules read %s, which a node does not have", name)
		}
	}
}
