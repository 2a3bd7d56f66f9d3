//go:build activemq

package activemq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

func TestCamelRoutesRun(t *testing.T) {
	t.Parallel()
	url := listenersOf(proc.Start(t, 1).Leader()).url()
	scenarios(t, camel.java(t, "Scenario", "sluice", url, url, "CamelRoutes"))
}

// The application's listeners select, reply and retry before and after the death of their node,
// which leads. In between, one moves each order to "shipped" in a transaction.
func TestASpringBootApplicationOutlivesItsNode(t *testing.T) {
	t.Parallel()
	const orders = 400
	cluster := proc.Start(t, 3)
	victim := cluster.Leader()
	others := cluster.Others(victim)
	url := fmt.Sprintf("failover:(%s,%s,%s)?randomize=false&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0",
		listenersOf(victim).url(), listenersOf(others[0]).url(), listenersOf(others[1]).url())
	shop := boot.java(t, "ShopDay", url, strconv.Itoa(orders))
	shop.Stderr = t.Output()
	in, err := shop.StdinPipe()
	testkit.Must(t, err)
	out, err := shop.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, shop.Start())
	if _, err := fmt.Fscanln(out, new(string)); err == nil { // else Wait says why
		victim.Kill()
	}
	in.Close()
	testkit.Must(t, shop.Wait())

	// The JMS client hides duplicates, so another one reads the queue.
	shipped := strings.Fields(others[0].Sluice("consume", "shipped", "--idle", "2s", "--prefetch", "1000"))
	slices.Sort(shipped)
	testkit.Equal(t, "shipments", len(shipped), orders)
	testkit.Equal(t, "orders shipped", len(slices.Compact(shipped)), orders)
}
