package cli

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/xaclient"
	"github.com/sluicemq/sluice/test/proc"
)

func TestATransactionInDoubtOutlivesItsNodeAndIsDecidedByHand(t *testing.T) {
	t.Parallel()
	cluster := proc.Start(t, 3)
	leader := cluster.Leader()
	survivor := cluster.Others(leader)[0]
	says := func(got string, want ...string) {
		t.Helper()
		for _, words := range want {
			if !strings.Contains(got, words) {
				t.Fatalf("there is no %q in:\n%s", words, got)
			}
		}
	}
	cluster.Sluice("queue", "set", "orders", "--keep-acked", "1h") // which waits for the latest level
	conn, err := net.Dial("tcp", leader.IP+":61616")
	testkit.Must(t, err)
	defer conn.Close()
	c, err := xaclient.Connect(conn)
	testkit.Must(t, err)
	for _, xid := range []string{"kept", "lost"} {
		testkit.Must(t, cmp.Or(c.Do(xaclient.Begin, xid), c.Send(xid, "orders", []byte(xid)), c.Do(xaclient.End, xid), c.Do(xaclient.Prepare, xid)))
	}
	leader.Kill()
	cluster.Leader()

	kept, lost := xaclient.Listed("kept"), xaclient.Listed("lost")
	says(survivor.Sluice("xa", "commit", kept, "--force"), "committed "+kept+", which sent 1 message")
	says(survivor.Sluice("xa", "list"), kept, "heuristic_commit", lost, "prepared", "orders")
	scrape, err := http.Get(survivor.URL() + "/metrics")
	testkit.Must(t, err)
	defer scrape.Body.Close()
	metrics, err := io.ReadAll(scrape.Body)
	testkit.Must(t, err)
	says(string(metrics), `sluice_xa_transactions{state="prepared"} 1`, `sluice_xa_transactions{state="heuristic_commit"} 1`)

	survivor.Sluice("xa", "rollback", lost, "--force")
	survivor.Sluice("xa", "forget", kept)
	var listed []struct{ Xid, State string }
	testkit.Must(t, json.Unmarshal([]byte(survivor.Sluice("xa", "list", "--json")), &listed))
	if len(listed) != 1 || listed[0].Xid != lost || listed[0].State != "heuristic_rollback" {
		t.Errorf("%+v are listed", listed)
	}
	says(survivor.Sluice("audit"), "commit", "rollback", "forget", kept, lost)
	if got := strings.TrimSpace(survivor.Sluice("consume", "orders", "--idle", "300ms")); got != "kept" {
		t.Errorf("%q was stored", got)
	}
}
