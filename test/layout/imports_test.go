// Package layout_test keeps the imports between Sluice's packages pointing one way, and its core pure.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/sluicemq/sluice/"

// mayImport lists, for each folder, the others that its code may import. The longest match counts.
var mayImport = map[string][]string{
	"limits":                         {},
	"queue":                          {"limits"},
	"fsm":                            {"queue", "limits"},
	"cluster":                        {},
	"internal/replica":               {"cluster", "fsm", "queue", "limits"},
	"internal/auth":                  {"internal/replica", "fsm", "queue"},
	"internal/schedule":              {"internal/jmsmodel", "internal/replica", "fsm"},
	"internal/jmsmodel":              {"limits"},
	"internal/search":                {"internal/jmsmodel", "internal/replica", "fsm", "queue"},
	"internal/operation":             {"internal/search", "internal/replica", "fsm", "queue"},
	"internal/presence":              {"internal/jmsmodel", "internal/replica"},
	"internal/special":               {"internal/presence", "internal/search", "internal/jmsmodel", "internal/broker", "internal/auth", "internal/replica", "fsm", "queue", "limits"},
	"internal/broker":                {"internal/presence", "internal/jmsmodel", "internal/auth", "internal/replica", "fsm", "queue", "limits"},
	"internal/observe":               {"internal/broker", "internal/auth", "internal/replica", "cluster", "fsm", "queue", "limits"},
	"internal/admin":                 {"internal/migrate/batch", "internal/operation", "internal/search", "internal/jmsmodel", "internal/observe", "internal/broker", "internal/auth", "internal/replica", "cluster", "fsm", "queue", "limits"},
	"internal/migrate":               {"client", "transport/openwire", "internal/jmsmodel"},
	"internal/migrate/batch":         {"internal/jmsmodel", "limits"},
	"internal/activemq":              {"fsm/access", "fsm/policy", "queue", "limits"},
	"transport":                      {"internal/special", "internal/presence", "internal/migrate/batch", "internal/admin", "internal/search", "internal/jmsmodel", "internal/observe", "internal/broker", "internal/auth", "cluster", "fsm", "queue", "limits"},
	"transport/internal/jms/jmstest": {"internal", "transport", "cluster", "fsm"},
	"transport/wire":                 {},
	"internal/node":                  {"transport", "internal", "cluster"},
	"client":                         {"transport/wire"},
	"client/middleware":              {"client", "limits", "transport/wire"},
	"sluicetest":                     {"client", "internal", "cluster"},
	"cmd":                            {"client", "transport", "internal", "cluster", "fsm", "queue", "limits"},
	"examples":                       {"client"},
	"internal/testkit":               {"client", "sluicetest", "internal", "cluster", "fsm"},
	"test":                           {"client", "sluicetest", "internal/testkit"},
}

// leaves import nothing of ours but each other, so any folder may import them.
var leaves = []string{"internal/codec", "internal/defence", "internal/destination", "internal/message", "internal/periodic", "internal/network", "internal/ports", "internal/ratelimit", "internal/refusal", "internal/sat", "internal/selector", "internal/timetable"}

// libraryUsers lists the only folders that may import each of these libraries.
var libraryUsers = map[string][]string{
	"github.com/hashicorp/raft":       {"cluster"},
	"github.com/hashicorp/memberlist": {"cluster/internal/gossip"},
	"go.opentelemetry.io/otel":        {"client/otelsluice"},
	"github.com/netresearch/go-cron":  {"internal/timetable"},
	"github.com/cockroachdb/pebble":   {"fsm/store", "internal/replica", "internal/testkit", "transport/internal/jms/jmstest", "sluicetest", "cluster"},
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

func withinAny(pkg string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(pkg, folder) })
}

func TestImportsPointOneWay(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg, folder := strings.TrimPrefix(fields[0], module), ""
		for candidate := range mayImport {
			if within(pkg, candidate) && len(candidate) > len(folder) {
				folder = candidate
			}
		}
		for _, imported := range fields[1:] {
			for library, users := range libraryUsers {
				if strings.HasPrefix(imported, library) && !withinAny(pkg, users) {
					t.Errorf("%s imports %s, which is for %s alone", pkg, imported, strings.Join(users, ", "))
				}
			}
			imported, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			checked++
			if !withinAny(imported, leaves) && !within(imported, folder) && !withinAny(imported, mayImport[folder]) {
				t.Errorf("%s imports %s; see the table in docs/architecture.md", pkg, imported)
			}
		}
	}
	if checked == 0 {
		t.Fatal("go list showed no import between our packages")
	}
}
