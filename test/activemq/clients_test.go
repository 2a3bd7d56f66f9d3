//go:build activemq

package activemq

import (
	"testing"

	"github.com/sluicemq/sluice/test/proc"
)

// A node names its exceptions in javax.jms, and a Jakarta client must still throw their kin.
func TestTheScenariosPassWithNewerClients(t *testing.T) {
	t.Parallel()
	for name, client := range map[string]stack{"5.19": client5, "6": client6} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := proc.Start(t, 1).Leader()
			node.Sluice("queue", "set", "block.>", "--memory-limit", "64KiB", "--cursor", "memory")
			node.Sluice("queue", "set", "fail.>", "--memory-limit", "64KiB", "--cursor", "memory", "--when-full", "fail")
			url := listenersOf(node).url()
			scenarios(t, client.java(t, append([]string{"Scenario", "sluice", url, url}, everyClient...)...))
		})
	}
}
