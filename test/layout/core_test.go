package layout_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// core is the packages whose results must be the same on every replica.
var core = []string{"limits", "queue", "internal/codec", "internal/refusal", "fsm", "fsm/access", "fsm/account", "fsm/route", "fsm/internal/agenda", "internal/destination", "internal/message", "fsm/policy"}

var (
	outsideWorld = []string{"os", "net", "syscall", "log", "math/rand", "crypto/rand", "hash/maphash"}
	clock        = []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
)

func TestTheCoreReadsNoClockSocketOrChance(t *testing.T) {
	positions := token.NewFileSet()
	for _, folder := range core {
		paths, err := filepath.Glob(filepath.Join("../..", folder, "*.go"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("%s has no source files: %v", folder, err)
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if what := impurity(node); what != "" {
					t.Errorf("%s: %s, on which replicas could disagree", positions.Position(node.Pos()), what)
				}
			}
		}
	}
}

func impurity(node ast.Node) string {
	switch node := node.(type) {
	case *ast.ImportSpec:
		imported := strings.Trim(node.Path.Value, `"`)
		if withinAny(imported, outsideWorld) {
			return "it imports " + imported
		}
	case *ast.SelectorExpr:
		if pkg, ok := node.X.(*ast.Ident); ok && pkg.Name == "time" && slices.Contains(clock, node.Sel.Name) {
			return "it calls time." + node.Sel.Name
		}
	case *ast.GoStmt:
		return "it starts a goroutine"
	}
	return ""
}
