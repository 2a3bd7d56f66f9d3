package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/node"
)

func loadFile(t *testing.T, file string, args ...string) (*nodeFlags, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	f := newNodeFlags(slog.LevelInfo)
	f.set.StringSliceVar(&f.config.Cluster.Join, "join", nil, "")
	if err := f.set.Parse(append(args, "--config", path)); err != nil {
		t.Fatal(err)
	}
	return f, loadSettings(f.set)
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Setenv("SLUICE_PEER_PORT", "2")
	t.Setenv("SLUICE_GOSSIP_PORT", "2")
	f, err := loadFile(t, "peer-port: 3\ngossip-port: 3\nclient-port: 3", "--peer-port", "1")
	if err != nil {
		t.Fatal(err)
	}
	c := f.config.Cluster
	if got := []int{c.PeerPort, c.GossipPort, f.config.Ports[node.Client]}; !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("got ports %v, want 1 from the flag, 2 from the environment and 3 from the file", got)
	}
}

func TestAConfigFileMayBeTypedLooselyOnWindows(t *testing.T) {
	f, err := loadFile(t, "\ufeff---\r\nMemory_Limit: 1 gb\r\nallowAnonymous: yes\r\nhttp-port: off\r\njoin:\r\n  - a\r\n  - b:7413\r\n")
	if err != nil {
		t.Fatal(err)
	}
	b := f.config.Broker
	_, httpOn := f.config.Ports[node.HTTP]
	if b.MemoryLimit != 1e9 || !f.config.Auth.AllowAnonymous || httpOn || !slices.Equal(f.config.Cluster.Join, []string{"a", "b:7413"}) {
		t.Errorf("got %+v, anonymous %t", f.config, f.config.Auth.AllowAnonymous)
	}
}

func TestABadConfigFileIsRefusedWithItsLineAndARemedy(t *testing.T) {
	for file, want := range map[string]string{
		"# node\nmemory-limt: 1GiB":       `line 2: unknown key "memory-limt"; did you mean memory-limit?`,
		"queues:\n  jobs: {}":             "sluice apply",
		"memory-limit: lots":              `line 1: memory-limit: "lots" is not a size`,
		"memory-limit: 256":               "line 1: memory-limit: 256B is out of range",
		"peer-port: 1\n---\npeer_port: 2": "line 3: peer-port is already given on line 1",
		"\n":                              "the file is empty",
		"bind:":                           "line 1: bind: it has no value",
		"bind: [127.0.0.1]":               "where one value belongs",
		"bind=127.0.0.1":                  "line 1: this is not a setting",
		"client-port: off":                `"off" is not a whole number`,
		"allow-anonymous: perhaps":        "neither true nor false",
		"bind: 'open":                     "yaml:",
	} {
		if _, err := loadFile(t, file); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "node.yaml") {
			t.Errorf("%q: got %v, want the file's name and %q", file, err, want)
		}
	}
}
