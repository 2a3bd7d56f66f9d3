package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/activemq"
	"github.com/sluicemq/sluice/internal/admin"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

// addImportedUsers replaces nobody, so it can be run again, and ActiveMQ's admin cannot lock the cluster's out.
func addImportedUsers(cmd *cobra.Command, users []activemq.User) error {
	if len(users) == 0 {
		return errors.New("the configuration has no user to add; add them with `sluice user add`")
	}
	ctx := cmd.Context()
	c, err := dial(ctx, cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	present, err := fetch[[]admin.UserInfo](ctx, c, get("/v1/users"))
	if err != nil {
		return err
	}
	if len(present) == 0 {
		// The first user must be an admin, and ends all connections that have no login.
		first := slices.IndexFunc(users, func(u activemq.User) bool { return u.Rights.RunCluster() && u.Password.Reveal() != "" })
		if first < 0 {
			return errors.New("the cluster has no user yet, and none of these may run it; " +
				"first run `sluice user add NAME --admin '>'`, and then import again as that user")
		}
		if err := addImportedUser(ctx, c, users[first]); err != nil {
			return err
		}
		if c, err = dialAs(ctx, cmd, users[first]); err != nil {
			return err
		}
		defer c.Close()
		users = slices.Concat(users[:first], users[first+1:])
	}
	for _, u := range users {
		switch {
		case slices.ContainsFunc(present, func(p admin.UserInfo) bool { return p.Name == u.Name }):
			fmt.Fprintf(os.Stderr, "sluice: user %s exists, and keeps its password and rights\n", u.Name)
		case u.Password.Reveal() == "":
			fmt.Fprintf(os.Stderr, "sluice: user %s has no usable password, and was not added\n", u.Name)
		default:
			if err := addImportedUser(ctx, c, u); err != nil {
				return err
			}
		}
	}
	return nil
}

func dialAs(ctx context.Context, cmd *cobra.Command, u activemq.User) (*client.Client, error) {
	l, err := loginOf(cmd)
	if err != nil {
		return nil, err
	}
	l.user, l.password = u.Name, u.Password.Reveal()
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return client.Dial(ctx, servers(cmd), append(l.dialOptions(), client.Name("sluice"))...)
}

func addImportedUser(ctx context.Context, c *client.Client, u activemq.User) error {
	body, err := json.Marshal(sluicehttp.UserSettings{Password: u.Password.Reveal(), Rights: u.Rights})
	if err == nil {
		_, err = request{http.MethodPut, userPath(u.Name), body}.on(ctx, c)
	}
	if err != nil {
		return fmt.Errorf("user %s: %w", u.Name, err)
	}
	fmt.Fprintf(os.Stderr, "sluice: added user %s\n", u.Name)
	return nil
}
