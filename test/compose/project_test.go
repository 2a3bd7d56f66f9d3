//go:build compose

package compose

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
)

const root = "../.."

var services = []string{"n1", "n2", "n3"}

// project is one `docker compose up` of the repository's file.
type project struct {
	t    *testing.T
	tool []string
	env  []string
	// addrs, openwire and stomp have each service's addresses on the host.
	addrs, openwire, stomp map[string]string
}

func uniqueName() string {
	return "sluicetest" + strings.ToLower(rand.Text()[:8])
}

func newProject(t *testing.T, tool []string, builder string) *project {
	name := uniqueName()
	p := &project{
		t:    t,
		tool: slices.Concat(tool, []string{"--project-name", name, "--file", "docker-compose.yml"}),
		// BuildKit has a cache of its own. With one builder, every Compose reuses the first's compilation.
		env:   []string{"GO_IMAGE=" + builder, "DOCKER_BUILDKIT=0"},
		addrs: map[string]string{}, openwire: map[string]string{}, stomp: map[string]string{},
	}
	t.Cleanup(func() {
		p.compose("down", "--volumes", "--timeout", "1")
		// Compose v2's `down --rmi` would leave the images' parent layers behind.
		for image := range strings.FieldsSeq(run(t, exec.Command("docker", "images", "--format", "{{.Repository}}", name+"*"))) {
			run(t, exec.Command("docker", "rmi", image))
		}
	})
	// Compose v2 builds services at once, and each would compile for itself on an empty cache.
	p.compose("build", "--force-rm", services[0])
	p.compose("build", "--force-rm")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.compose("logs", "--no-color", "--tail", "40"))
		}
	})

	for _, service := range services {
		for kind, addrs := range map[string]map[string]string{"HTTP": {}, "CLIENT": p.addrs, "OPENWIRE": p.openwire, "STOMP": p.stomp} {
			addr := ports.ForTest(t)
			p.env = append(p.env, fmt.Sprintf("%s_%s_PORT=%d", strings.ToUpper(service), kind, addr.Port()))
			addrs[service] = addr.String()
		}
	}
	return p
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	cmd := composeCommand(p.tool, args...)
	cmd.Env = append(os.Environ(), p.env...)
	return run(p.t, cmd)
}

// up starts every container and waits until Docker's health check passes in each.
func (p *project) up() {
	p.t.Helper()
	p.compose("up", "--detach")
	for _, service := range services {
		container := p.compose("ps", "-q", service)
		testkit.Eventually(p.t, func() error {
			if health := inspect(p.t, container, "{{.State.Health.Status}}"); health != "healthy" {
				return fmt.Errorf("%s is %s", service, health)
			}
			return nil
		})
	}
}

func inspect(t *testing.T, container, format string) string {
	t.Helper()
	return run(t, exec.Command("docker", "inspect", "--format", format, container))
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}
