package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

func userCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "user",
		Short:   "Manage who may log in, and what they may do",
		Example: "  sluice user add admin --admin '>'\n  sluice user list",
	}, userAddCommand(), userListCommand(), userRemoveCommand())
}

func userPath(name string) string { return "/v1/users/" + url.PathEscape(name) }

func userAddCommand() *cobra.Command {
	var settings sluicehttp.UserSettings
	var keepPassword bool
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user, or replace one's password and rights",
		Long: `Add a user, or replace one's password and rights, which ends that user's connections.

The password is asked for on a terminal, and otherwise read from standard input. Once a cluster
has a user, every client must log in, so the first needs --admin '>'.`,
		Example: `  sluice user add admin --admin '>'
  sluice user add shop --publish 'orders.>' --acquire api < shop.password
  sluice user add support --read 'orders.>' --view 'orders.>' < support.password
  sluice user add shop --keep-password --publish 'orders.>,refunds'`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := settings.Rights.Check(); err != nil {
				return usageError{err}
			}
			if !keepPassword {
				if settings.Password, err = newPassword(); err != nil {
					return err
				}
				if err := auth.CheckPassword(settings.Password); err != nil {
					return misuse("%w, on standard input", err)
				}
			}
			body, err := json.Marshal(settings)
			if err != nil {
				return err
			}
			return show(cmd, request{http.MethodPut, userPath(args[0]), body}, func(user admin.UserInfo) string {
				return usersText([]admin.UserInfo{user})
			})
		},
	}
	flags, rights := cmd.Flags(), &settings.Rights
	flags.StringSliceVar(&rights.Publish, "publish", nil, "`patterns` of the queues and topics to publish to")
	flags.StringSliceVar(&rights.Consume, "consume", nil, "`patterns` of the queues, topics and durable names to consume or peek at")
	flags.StringSliceVar(&rights.Read, "read", nil, "`patterns` of the queues to peek at or browse, without taking any message")
	flags.StringSliceVar(&rights.Acquire, "acquire", nil, "`patterns` of the quotas to acquire")
	flags.StringSliceVar(&rights.View, "view", nil, "`patterns` of the queues and quotas to see the figures and settings of")
	flags.StringSliceVar(&rights.Admin, "admin", nil, "`patterns` of the names to do anything to; '>' also runs the cluster")
	flags.BoolVar(&keepPassword, "keep-password", false, "replace only the rights")
	return cmd
}

func newPassword() (string, error) {
	if !isTerminal(os.Stdin) {
		return readPassword("-")
	}
	var typed [2]string
	for i, prompt := range []string{"New password: ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		line, err := term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return "", err
		}
		typed[i] = string(line)
	}
	if typed[0] != typed[1] {
		return "", misuse("the two passwords differ, so nothing was changed")
	}
	return typed[0], nil
}

func userListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the users and their rights",
		Example: "  sluice user list --json",
		Args:    operands,
		RunE:    func(cmd *cobra.Command, _ []string) error { return show(cmd, get("/v1/users"), usersText) },
	}
}

func usersText(users []admin.UserInfo) string {
	t := newTable("NAME", "PUBLISH", "CONSUME", "READ", "ACQUIRE", "VIEW", "ADMIN")
	list := func(patterns []string) string { return strings.Join(patterns, ",") }
	for _, user := range users {
		r := user.Rights
		t.row(user.Name, list(r.Publish), list(r.Consume), list(r.Read), list(r.Acquire), list(r.View), list(r.Admin))
	}
	return t.String()
}

func userRemoveCommand() *cobra.Command {
	return destructive("Remove user %q and end their connections?", &cobra.Command{
		Use:     "remove NAME",
		Short:   "Remove a user, and end their connections",
		Example: "  sluice user remove shop --force",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return show(cmd, request{method: http.MethodDelete, path: userPath(args[0])}, say("Removed user %s.", args[0]))
		},
	})
}
