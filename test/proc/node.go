package proc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
)

// logTail is how many of its last log lines a node shows when a test fails.
const logTail = 40

var httpClient = &http.Client{Timeout: 10 * time.Second}

// Node is one `sluice serve`. Its fields may be changed between runs.
type Node struct {
	// Process is the latest run, or nil before the first.
	*Process
	Name string
	IP   string
	Dir  string
	// Flags follow the ones that the harness sets, and so override them.
	Flags []string
	// Env adds to its environment.
	Env []string
	// Program is by default the one under test.
	Program string

	cluster *Cluster
}

// FreshIP returns a loopback address that nothing else is likely to use. It skips the test
// on a system that answers only on 127.0.0.1.
func FreshIP(t testing.TB) string {
	t.Helper()
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
	l, err := net.Listen("tcp", ip+":0")
	if err != nil {
		t.Skipf("this test needs all of 127.0.0.0/8: %v", err)
	}
	l.Close()
	return ip
}

// Start starts the node, or starts it again on the same data. It does not wait.
func (n *Node) Start() {
	c := n.cluster
	c.t.Helper()
	p := Command{Program: n.Program, Env: n.Env, Args: slices.Concat([]string{
		"serve", "--name", n.Name, "--data", n.Dir, "--bind", n.IP,
		"--join", c.Servers(), "--expect", strconv.Itoa(c.expect), "--cluster-secret-file", c.SecretFile,
	}, n.Flags)}.Start(c.t)
	n.Process = p
	c.t.Cleanup(func() {
		if c.t.Failed() {
			lines := strings.SplitAfter(p.Stderr(), "\n")
			c.t.Logf("log of %s:\n%s", n.Name, strings.Join(lines[max(0, len(lines)-logTail):], ""))
		}
	})
}

// Running reports whether the node was started and has not ended.
func (n *Node) Running() bool { return n.Process != nil && n.Process.Running() }

// WaitReady waits until the node is in a cluster with a leader, and caught up.
func (n *Node) WaitReady() {
	n.cluster.t.Helper()
	n.WaitReadyFor(testkit.Patience)
}

// WaitReadyFor is WaitReady for a node that may need longer than usual.
func (n *Node) WaitReadyFor(patience time.Duration) {
	t := n.cluster.t
	t.Helper()
	testkit.Must(t, testkit.Poll(patience, func() error {
		if !n.Running() {
			t.Fatalf("%s is not running", n.Name)
		}
		var ready struct{}
		return n.Get("/readyz", &ready)
	}))
}

// Addr is the node's client address.
func (n *Node) Addr() string { return n.IP + ":7400" }

// URL is the base of the node's HTTP API.
func (n *Node) URL() string { return "http://" + n.IP + ":7401" }

// Get decodes the JSON document at path into v.
func (n *Node) Get(path string, v any) error {
	response, err := httpClient.Get(n.URL() + path)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: GET %s: %s: %s", n.Name, path, response.Status, body)
	}
	return json.Unmarshal(body, v)
}

// Answers reports whether the node gives any answer at path within the given time.
func (n *Node) Answers(path string, within time.Duration) bool {
	response, err := (&http.Client{Timeout: within}).Get(n.URL() + path)
	if err == nil {
		response.Body.Close()
	}
	return err == nil
}

// Relay passes connections on to the node's client port, so that a test can cut them.
func (n *Node) Relay() *testkit.Relay {
	t := n.cluster.t
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	return testkit.NewRelay(t, listener, new(net.Dialer).DialContext, n.Addr())
}

// DiskUsed is the length of the files under these parts of the data directory, or under all of it.
// Hard links count once.
func (n *Node) DiskUsed(parts ...string) (bytes int64) {
	n.cluster.t.Helper()
	if len(parts) == 0 {
		parts = []string{"."}
	}
	var files []fs.FileInfo
	for _, part := range parts {
		testkit.Must(n.cluster.t, filepath.Walk(filepath.Join(n.Dir, part), func(_ string, file fs.FileInfo, err error) error {
			if errors.Is(err, fs.ErrNotExist) {
				return nil // the node removed it meanwhile
			}
			if err == nil && !slices.ContainsFunc(files, func(seen fs.FileInfo) bool { return os.SameFile(seen, file) }) {
				files, bytes = append(files, file), bytes+file.Size()
			}
			return err
		}))
	}
	return bytes
}

// Command is the command line, pointed at this node alone.
func (n *Node) Command(args ...string) Command {
	return Command{Args: args, Env: []string{"SLUICE_SERVER=" + n.IP}}
}

// Sluice runs the command line against this node, requires success and returns its output.
func (n *Node) Sluice(args ...string) string {
	n.cluster.t.Helper()
	return n.Command(args...).Output(n.cluster.t)
}
