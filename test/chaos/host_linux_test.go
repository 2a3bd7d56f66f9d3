//go:build faults

package chaos

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// isolate gives the processes that this goroutine starts a network of their own, with one private address.
func isolate(t *testing.T, address string) {
	// The thread must be given back. Its end would kill every node that another test has started from it.
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	shared, err := os.Open("/proc/thread-self/ns/net")
	testkit.Must(t, err)
	t.Cleanup(func() { shared.Close() })
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		t.Skipf("this test needs the right to make a network namespace: %v", err)
	}
	t.Cleanup(func() { testkit.Must(t, unix.Setns(int(shared.Fd()), unix.CLONE_NEWNET)) })
	for _, args := range [][]string{{"link", "set", "lo", "up"}, {"address", "add", address, "dev", "lo"}} {
		if output, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
			t.Fatalf("ip %v: %v\n%s", args, err, output)
		}
	}
}

func TestNodesThatBindEveryAddressAdvertiseOneThatOthersCanDial(t *testing.T) {
	t.Parallel()
	const address = "10.74.0.1"
	isolate(t, address)
	secret := filepath.Join(t.TempDir(), "secret")
	for i := range fewestNodes {
		sluice(t, "serve", "--name", fmt.Sprint("n", i), "--data", t.TempDir(), "--bind", "::", "--allow-anonymous",
			"--join", address+":7403", "--expect", fmt.Sprint(fewestNodes), "--cluster-secret-file", secret,
			"--client-port", fmt.Sprint(7400+10*i), "--peer-port", fmt.Sprint(7402+10*i), "--gossip-port", fmt.Sprint(7403+10*i),
			"--http-port", "off", "--envoy-port", "off", "--stomp-port", "off", "--openwire-port", "off")
	}
	var status cluster.Status
	testkit.Eventually(t, func() error {
		result := sluice(t, "cluster", "status", "--json").Wait()
		_ = json.Unmarshal([]byte(result.Stdout), &status) // nothing is printed until the first node listens
		return unless(result.Status == 0 && status.Leader != "" && len(status.Nodes) == fewestNodes, "%+v", result)
	})
	for _, member := range status.Nodes {
		if got, _ := netip.ParseAddrPort(member.Address); got.Addr().String() != address {
			t.Errorf("%s is at %s, want %s", member.Name, member.Address, address)
		}
	}
}

func TestANodeThatJoinsOnASmallDiskLeavesTheDefaultLimitsAlone(t *testing.T) {
	t.Parallel()
	small := testkit.SmallDisk(t, 512<<20)
	r := startRig(t, faults.Plan{})
	type defaults struct{ Store, Temp struct{ Limit int64 } }
	seenBy := func(n *proc.Node) (limits defaults) {
		r.publishEach(only(n), 1) // which follows the node's offer of limits
		testkit.Must(r.t, n.Get("/v1/usage", &limits))
		return limits
	}
	var before defaults
	for _, n := range r.members {
		before = seenBy(n)
	}

	joiner := r.cluster.Nodes[fewestNodes]
	joiner.Dir = small
	r.members = append(r.members, joiner)
	r.start(joiner)
	r.settle()
	if after := seenBy(joiner); after != before || before.Store.Limit == 0 {
		t.Errorf("the limits went from %+v to %+v", before, after)
	}
}
