package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
)

const (
	// damageVariable tells a node why it started itself again. It is no setting, so it lacks their prefix.
	damageVariable = "_SLUICE_DAMAGE"
	maxDamageBytes = 4 << 10
)

// carryOn starts the program again, in this process, if that carries a repair on. A store that has
// met damage may hold its locks for good, so it cannot just be closed. Otherwise it returns the cause.
func carryOn(cause error) error {
	environment := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, damageVariable+"=") })
	switch {
	case errors.Is(cause, datadir.ErrDamaged) && os.Getenv(damageVariable) == "":
		text := strings.Join(strings.Fields(strings.ReplaceAll(cause.Error(), "\x00", " ")), " ")
		environment = append(environment, damageVariable+"="+strings.ToValidUTF8(text[:min(len(text), maxDamageBytes)], ""))
	case !errors.Is(cause, cluster.ErrRestart):
		return cause
	}
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, environment)
	}
	return fmt.Errorf("%w; starting again failed (%w), so start the node yourself", cause, err)
}

// halt ends a node whose state cannot be read or written.
func halt(cause error) {
	fmt.Fprintln(os.Stderr, "sluice:", printableLines(carryOn(cause).Error()))
	os.Exit(exitFailed)
}
