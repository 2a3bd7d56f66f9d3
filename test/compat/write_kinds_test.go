package compat

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// writeKinds lists every kind that this build can store, log or be asked, a line each: its
// class, its code and a name for people. It asks the code, so a new kind cannot be overlooked.
func writeKinds(t *testing.T, file string) {
	var lines []string
	add := func(class string, names map[string]string, except ...string) {
		if len(names) == 0 {
			t.Fatalf("found no %s in the code; has its type been renamed?", class)
		}
		for code, name := range names {
			if !slices.Contains(except, name) {
				lines = append(lines, fmt.Sprintln(class, code, name))
			}
		}
	}
	add(tableClass, constants(t, "fsm/store", "Prefix"), "paddingPrefix") // which no record has
	add(timerClass, constants(t, "queue", "timerKind"))
	add(choreClass, constants(t, "fsm", "choreKind"))
	add(commandClass, constants(t, "fsm", "kind"))
	add(logRecordClass, constants(t, "cluster/internal/ledger", "recordKind"), "recordKeepalive") // which is never logged
	add(frameClass, constants(t, "transport/wire", "Op"), "OpPong", "OpRecall", "OpDraining", "OpClose")
	slices.Sort(lines)
	testkit.Must(t, os.WriteFile(file, []byte(strings.Join(lines, "")), 0o644))
}

// constants names, by value, a package's constants of one type.
func constants(t *testing.T, folder, typeName string) map[string]string {
	source, err := build.ImportDir(filepath.Join("../..", folder), 0)
	testkit.Must(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range source.GoFiles {
		file, err := parser.ParseFile(positions, filepath.Join(source.Dir, name), nil, 0)
		testkit.Must(t, err)
		files = append(files, file)
	}
	// The imports are not loaded, which is an error for much but not for these constants.
	checker := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	checked, _ := checker.Check(folder, positions, files, nil)
	names := map[string]string{}
	for _, name := range checked.Scope().Names() {
		if c, ok := checked.Scope().Lookup(name).(*types.Const); ok && c.Type().String() == folder+"."+typeName {
			names[strings.Trim(c.Val().String(), `"`)] = name
		}
	}
	return names
}
