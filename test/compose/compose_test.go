//go:build compose

package compose

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const batch = 500

func TestComposeClusterLosesNothing(t *testing.T) {
	proc.WatchSources()
	builder := importBuilder(t)
	forEachCompose(t, func(t *testing.T, tool []string) {
		checkClusterLosesNothing(t, newProject(t, tool, builder))
	})
}

func checkClusterLosesNothing(t *testing.T, p *project) {
	p.up()
	checkContainersAreConfined(t, p)

	// The first commands of a newcomer, with the binary in the image.
	p.compose("exec", "-T", "n1", "sluice", "quota", "set", "api", "--rate", "3/h")
	for _, service := range services {
		if err := acquire(t, p.addrs[service]); err != nil {
			t.Fatalf("a token from %s: %v", service, err)
		}
	}

	var status struct{ Leader string }
	if err := json.Unmarshal([]byte(p.compose("exec", "-T", "n2", "sluice", "cluster", "status", "--json")), &status); err != nil {
		t.Fatal(err)
	}
	producer := dial(t, p.addrs[status.Leader]) // it learns of the others' published ports
	publish(t, producer, 0, batch)
	checkJMSPorts(t, p, "")
	p.compose("kill", status.Leader)
	publish(t, producer, batch, 2*batch)
	checkJMSPorts(t, p, status.Leader)
	producer.Close()

	// Only the volumes survive this. The network goes too, and the containers' addresses with it.
	p.compose("down")
	p.up()

	if err := acquire(t, p.addrs["n3"]); !errors.Is(err, client.ErrQuotaExceeded) {
		t.Errorf("a fourth token of three an hour: got %v, want it refused", err)
	}
	checkMessages(t, dial(t, p.addrs[status.Leader]), 2*batch)
}

func checkContainersAreConfined(t *testing.T, p *project) {
	for _, service := range services {
		container := p.compose("ps", "-q", service)
		if user := inspect(t, container, "{{.Config.User}}"); user != "65532:65532" {
			t.Errorf("%s runs as %q, want a user other than root", service, user)
		}
		hosts := inspect(t, container, "{{range .NetworkSettings.Ports}}{{range .}}{{.HostIp}} {{end}}{{end}}")
		if hosts == "" || strings.TrimSpace(strings.ReplaceAll(hosts, "127.0.0.1", "")) != "" {
			t.Errorf("%s publishes ports on %q, want only 127.0.0.1", service, hosts)
		}
	}
}

func dial(t *testing.T, servers string) *client.Client {
	t.Helper()
	c, err := client.Dial(patient(t), servers)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	t.Cleanup(cancel)
	return ctx
}

func acquire(t *testing.T, addr string) error {
	c := dial(t, addr)
	defer c.Close()
	_, err := c.TryAcquire(patient(t), "api", 1)
	return err
}

func publish(t *testing.T, c *client.Client, from, to int) {
	t.Helper()
	ctx := patient(t)
	for i := from; i < to; i++ {
		if _, err := c.PublishAsync(ctx, "orders", []byte(strconv.Itoa(i))); err != nil {
			t.Fatal(err)
		}
	}
	if err := c.Flush(ctx); err != nil {
		t.Fatal(err)
	}
}

// checkMessages requires exactly the messages 0 to count-1, in order.
func checkMessages(t *testing.T, c *client.Client, count int) {
	answer, err := c.Do(patient(t), "GET", "/v1/queues/orders", nil)
	var queue struct{ Ready int }
	if err != nil || json.Unmarshal(answer, &queue) != nil || queue.Ready != count {
		t.Fatalf("got %s, %v; want %d ready", answer, err, count)
	}
	next := 0
	err = c.Consume(patient(t), "orders", func(_ context.Context, m *client.Message) error {
		if string(m.Body) != strconv.Itoa(next) {
			t.Errorf("message %d is %q", next, m.Body)
		}
		next++
		return nil
	}, client.MaxMessages(count))
	if err != nil || next != count {
		t.Fatalf("got %d of %d messages: %v", next, count, err)
	}
}
