//go:build activemq

package activemq

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicemq/sluice/internal/ports"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// phases are where testdata/narayana/Coordinator.java pauses. The database takes each step before JMS does, and the
// decision is logged between the third and the fourth.
var phases = []string{"working", "after end", "after prepare", "before commit", "after commit"}

func TestNarayanaMovesEachMessageOnceWhoeverIsKilledAtWhicheverPhase(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"leader", "coordinator"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			m := &mover{t: t, cluster: proc.Start(t, 3), database: startPostgres(t), log: t.TempDir(), left: phases}
			want := []string{"a", "b", "c", "d", "e", "f"}
			for _, body := range want {
				m.cluster.Sluice("publish", "in", body)
			}
			var rows string
			for rows == "" {
				rows = m.run(len(want), victim == "coordinator")
			}
			if len(m.left) > 0 {
				t.Errorf("nobody was killed at %q", m.left)
			}
			out := strings.Fields(m.cluster.Sluice("consume", "out", "--idle", "500ms"))
			if slices.Sort(out); !slices.Equal(out, want) || !slices.Equal(strings.Fields(rows), want) {
				t.Errorf("the queue has %q and the table %q, want %q in both", out, rows, want)
			}
			var in struct{ Ready, Unacked, Acked int }
			if testkit.Must(t, m.cluster.Leader().Get("/v1/queues/in", &in)); in.Ready+in.Unacked > 0 || in.Acked != len(want) {
				t.Errorf("the input is %+v", in)
			}
			if listed := m.cluster.Sluice("xa", "list", "--json"); strings.TrimSpace(listed) != "[]" {
				t.Errorf("still in doubt: %s", listed)
			}
		})
	}
}

// mover runs one coordinator after another on the same log.
type mover struct {
	t             *testing.T
	cluster       *proc.Cluster
	database, log string
	// left is the phases at which nobody has been killed yet.
	left []string
}

// run kills once in each transaction. It returns the table's rows, unless it has killed the coordinator.
func (m *mover) run(count int, killCoordinator bool) (rows string) {
	t := m.t
	var urls []string
	for _, n := range m.cluster.Nodes {
		urls = append(urls, listenersOf(n).url())
	}
	coordinator := narayana.java(t, "Coordinator", "failover:("+strings.Join(urls, ",")+")?maxReconnectDelay=200", m.database, "moved", strconv.Itoa(count))
	coordinator.Dir, coordinator.Stderr = m.log, t.Output()
	proceed, err := coordinator.StdinPipe()
	testkit.Must(t, err)
	out, err := coordinator.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, coordinator.Start())
	killed := false
	for lines := bufio.NewScanner(out); lines.Scan(); {
		phase, detail, _ := strings.Cut(lines.Text(), "\t")
		if phase == "done" {
			rows = detail
			break
		}
		if killed = killed && phase != phases[0]; !killed && len(m.left) > 0 && phase == m.left[0] {
			if killed, m.left = true, m.left[1:]; killCoordinator {
				testkit.Must(t, coordinator.Process.Kill())
				_ = coordinator.Wait() // it says that it was killed
				return ""
			}
			m.killLeaderAt(detail)
		}
		_, err := io.WriteString(proceed, "\n")
		testkit.Must(t, err)
	}
	testkit.Must(t, coordinator.Wait())
	return rows
}

// killLeaderAt has the client's own node lead and die, so that the client and the log fail over together.
func (m *mover) killLeaderAt(address string) {
	m.cluster.Start()
	victim := m.cluster.Leader()
	if at := slices.IndexFunc(m.cluster.Nodes, func(n *proc.Node) bool { return strings.Contains(address, "/"+n.IP+":") }); at >= 0 && m.cluster.Nodes[at] != victim {
		victim = m.cluster.Nodes[at]
		m.cluster.Sluice("cluster", "transfer-leader", victim.Name)
	}
	victim.Kill()
}

// startPostgres runs Debian's server, and returns its JDBC URL.
func startPostgres(t *testing.T) string {
	const nobody = 65534
	servers, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres") // the pattern is well formed
	if len(servers) == 0 {
		t.Fatal("there is no PostgreSQL; doc.go lists the packages to install")
	}
	dir, err := os.MkdirTemp("", "postgres") // another user cannot reach t.TempDir
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, os.RemoveAll(dir)) })
	user := new(syscall.SysProcAttr)
	if os.Geteuid() == 0 { // as which it refuses to run
		user.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		testkit.Must(t, os.Chown(dir, nobody, nobody))
	}
	tool := func(name string, args ...string) *exec.Cmd {
		cmd := command(t, filepath.Join(filepath.Dir(servers[0]), name), args...)
		cmd.Dir, cmd.SysProcAttr = dir, user
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) } // which ends its children too
		return cmd
	}
	output(t, tool("initdb", "--auth=trust", "--username=test", "--locale=C", "--no-sync", dir))
	address := ports.ForTest(t)
	host, port := address.Addr().String(), strconv.Itoa(int(address.Port()))
	server := tool("postgres", "-D", dir, "-h", host, "-p", port, "-k", "", "-c", "max_prepared_transactions=8", "-c", "fsync=off")
	testkit.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it is stopped when the test ends
	testkit.Eventually(t, func() error { return tool("pg_isready", "-h", host, "-p", port, "-U", "test").Run() })
	return fmt.Sprintf("jdbc:postgresql://%s/postgres?user=test", address)
}
