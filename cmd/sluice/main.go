package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/refusal"
)

// The exit statuses. That of a refusal is in its catalogue.
const (
	exitDone   = 0
	exitFailed = refusal.ExitFailed
	exitUsage  = 2
)

// usageError is a mistake in the command line that a command finds itself.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return placeUnknownFlag(cmd.Flags(), args, err) })
	// Whatever cobra itself refuses, it refuses before this runs.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}

	cmd, err := root.ExecuteC()
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(os.Stderr, "sluice:", printableLines(err.Error()))
	if _, misused := errors.AsType[usageError](err); misused || !parsed {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return exitUsage
	}
	if refused, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Code(refused.Code).Info().Exit
	}
	return exitFailed
}

func rootCommand() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "sluice",
		Short: "A replicated message queue with cluster-wide quotas",
		Long: `Sluice is a replicated message queue with cluster-wide quotas.

Exit status: 0 done, 1 failed, 2 wrong usage, 3 refused by a limit or a quota.`,
		Example: `  sluice dev &
  sluice publish emails hello
  sluice consume emails --count 1`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	})
	root.PersistentFlags().StringP("server", "s", "",
		"nodes to connect to, as `HOST[:PORT],...` or a sluice:// URL (default $SLUICE_SERVER, or "+defaultServer+")")
	loginFlags(root.PersistentFlags())
	root.PersistentFlags().Bool("json", false, "print JSON")

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
		}
		root.AddCommand(commands...)
	}
	section("Run nodes", serveCommand(), devCommand(), readyCommand())
	section("Send and receive", publishCommand(), consumeCommand())
	section("Administer", explainCommand(), queueCommand(), topicCommand(), routeCommand(), messageCommand(), operationCommand(), scheduleCommand(),
		quotaCommand(), planCommand(), usageCommand(), applyCommand(), exportCommand(), importCommand(), migrateCommand())
	section("Look after the cluster", clusterCommand(), connectionCommand(), xaCommand(), userCommand(), auditCommand(), backupCommand(), restoreCommand())
	root.AddCommand(benchCommand(), versionCommand(), completionCommand())
	return root
}

// group makes cmd a noun with verbs. Left alone, cobra answers an unknown verb with help and
// a successful exit.
func group(cmd *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(verbs...)
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if guesses := cmd.SuggestionsFor(args[0]); len(guesses) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(guesses, " or "))
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
	if cmd.RunE == nil {
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	return cmd
}

// operands holds a command to the operands in its Use line, where [BRACKETS] mark an optional one.
func operands(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s is missing: %s", names[len(args)], cmd.UseLine())
	}
	if len(args) <= len(names) {
		return nil
	}
	extra := args[len(names)]
	if extra == "true" || extra == "false" {
		return fmt.Errorf("unexpected %q; join it to its flag, as in --flag=%s", extra, extra)
	}
	return fmt.Errorf("unexpected %q: %s", extra, cmd.UseLine())
}

// interruptible is for commands with something to finish: the first SIGINT or SIGTERM ends
// the context, and a second one the process.
func interruptible(cmd *cobra.Command) context.Context {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}
