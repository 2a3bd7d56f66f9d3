package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cmd/sluice/internal/shell"
	"github.com/sluicemq/sluice/limits"
)

const (
	// These two statuses are from sysexits.h.
	exDataErr  = 65
	exTempFail = 75

	defaultSnooze = 30 * time.Second
)

// execFlags say which command handles each message, and what its exit status means.
type execFlags struct {
	command                      string
	hopelessStatus, snoozeStatus int
	snooze                       time.Duration
}

func (f *execFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.command, "exec", "", "shell `command` to run for each message")
	intFlag(flags, &f.hopelessStatus, "hopeless-status", exDataErr, 0, 255, "the command's exit status that dead-letters the message at once; 0 for none")
	intFlag(flags, &f.snoozeStatus, "snooze-status", exTempFail, 0, 255, "the command's exit status that snoozes the message; 0 for none")
	durationFlag(flags, &f.snooze, "snooze", defaultSnooze, minDuration, "how long a snoozed message waits")
}

func (f *execFlags) check(flags *pflag.FlagSet) error {
	for _, name := range []string{"hopeless-status", "snooze-status", "snooze"} {
		if flags.Changed(name) && !flags.Changed("exec") {
			return misuse("--%s is about a command's exit status, so it needs --exec", name)
		}
	}
	switch {
	case flags.Changed("exec") && strings.TrimSpace(f.command) == "":
		return misuse("--exec is empty, so every message would be acked unhandled; give a command")
	case f.hopelessStatus == f.snoozeStatus && f.snoozeStatus != 0:
		return misuse("exit status %d would mean both hopeless and snooze; give --hopeless-status and --snooze-status different ones", f.snoozeStatus)
	case flags.Changed("snooze") && f.snoozeStatus == 0:
		return misuse("--snooze-status 0 snoozes nothing; leave out one of it and --snooze")
	}
	return nil
}

// handle runs the command, and returns the verdict that it chose.
func (f *execFlags) handle(m *client.Message) error {
	err := shell.Run(f.command, m, os.Stdout, os.Stderr)
	if err == nil {
		return nil
	}
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case !ran:
		fmt.Fprintf(os.Stderr, "sluice: attempt %d at message %d failed: %v\n", m.Attempt, m.ID, err)
	case exit.ExitCode() == f.hopelessStatus:
		fmt.Fprintf(os.Stderr, "sluice: message %d is hopeless: %v\n", m.ID, exit)
		return client.Hopeless(err)
	case exit.ExitCode() == f.snoozeStatus:
		fmt.Fprintf(os.Stderr, "sluice: message %d is snoozed for %s: %v\n", m.ID, limits.FormatDuration(f.snooze), exit)
		return client.Snooze(f.snooze)
	default:
		fmt.Fprintf(os.Stderr, "sluice: attempt %d at message %d failed: %v\n", m.Attempt, m.ID, exit)
	}
	return err
}
