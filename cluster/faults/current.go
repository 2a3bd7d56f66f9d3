//go:build faults

package faults

import (
	"encoding/json"
	"os"
	"sync/atomic"

	"github.com/sluicemq/sluice/internal/defence"
)

// PlanVariable is the environment variable that names a file holding a Plan as JSON. Replace the
// file by renaming. Every hook looks whether it was, so a plan is in force once the rename returns.
const PlanVariable = "SLUICE_FAULTS"

// reading is a plan with the file that it came from, if any.
type reading struct {
	plan Plan
	// file stays open until the reading is collected, so that no later plan is given its inode.
	file *os.File
	info os.FileInfo
}

var (
	planPath = os.Getenv(PlanVariable)
	latest   atomic.Pointer[reading]
)

func init() {
	Set(Plan{})
	current() // some defences act before any hook has looked at the file
}

// Set replaces the plan of a process that has no plan file.
func Set(plan Plan) { adopt(&reading{plan: plan}) }

func adopt(r *reading) {
	defence.SwitchOff(r.plan.Without...)
	latest.Store(r)
}

// current takes a missing file for no faults. A misspelt plan must not pass for one.
func current() *Plan {
	last := latest.Load()
	if planPath == "" {
		return &last.plan
	}
	info, err := os.Stat(planPath)
	if err == nil && !os.SameFile(info, last.info) {
		last, err = read(planPath)
	}
	if os.IsNotExist(err) {
		defence.SwitchOff()
		return &Plan{}
	}
	if err != nil {
		panic(PlanVariable + ": " + err.Error())
	}
	return &last.plan
}

func read(path string) (r *reading, err error) {
	r = new(reading)
	if r.file, err = os.Open(path); err != nil {
		return nil, err
	}
	if r.info, err = r.file.Stat(); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(r.file)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&r.plan); err != nil {
		return nil, err
	}
	adopt(r)
	return r, nil
}
