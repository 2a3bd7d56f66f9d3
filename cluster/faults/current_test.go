//go:build faults

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAPlanIsInForceAsSoonAsItsFileIsRenamed(t *testing.T) {
	planPath = filepath.Join(t.TempDir(), "plan.json")
	t.Cleanup(func() { planPath = "" })
	for step := range time.Duration(200) {
		plan := fmt.Appendf(nil, `{"links": [{"from": "a", "to": "b", "delay": %d}]}`, step)
		if err := os.WriteFile(planPath+".new", plan, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Rename(planPath+".new", planPath); err != nil {
			t.Fatal(err)
		}
		if step%2 == 0 {
			continue // so that the next file may be given the inode of the one that was read last
		}
		if delay, _ := Link("a", "b"); delay != step {
			t.Fatalf("the delay is %v, want %v", delay, step)
		}
	}
}
