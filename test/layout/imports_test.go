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
	"limits":              {},
	"queue":               {"limits"},
	"fsm":                 {"queue", "limits"},
	"cluster":             {},
	"broker":              {"cluster", "fsm", "queue", "limits"},
	"transport":           {"broker", "cluster", "fsm", "queue", "limits"},
	"transport/accept":    {},
	"transport/wire":      {},
	"transport/ratelimit": {},
	"client":              {"transport/wire"},
	"client/middleware":   {"client", "limits", "transport/ratelimit", "transport/wire"},
	"internal/ports":      {},
	"sluicetest":          {"client", "internal/ports", "transport/node", "broker", "cluster", "fsm/policy"},
	"cmd":                 {"client", "transport", "broker", "cluster", "fsm", "queue", "limits"},
	"examples":            {"client"},
	"test":                {"client", "sluicetest"},
}

// libraryUsers lists the only folders that may import each of these libraries.
var libraryUsers = map[string][]string{
	"github.com/hashicorp/raft":       {"cluster"},
	"github.com/hashicorp/memberlist": {"cluster/gossip"},
	"github.com/cockroachdb/pebble":   {"fsm/store", "broker", "cluster/faults"},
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
			if !within(imported, folder) && !withinAny(imported, mayImport[folder]) {
				t.Errorf("%s imports %s; see the table in docs/architecture.md", pkg, imported)
			}
		}
	}
	if checked == 0 {
		t.Fatal("go list showed no import between our packages")
	}
}
