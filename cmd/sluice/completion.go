package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// completionTimeout is how long a press of Tab may wait for the cluster.
const completionTimeout = 2 * time.Second

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a script that completes commands, flags, queues, quotas and plans",
		Example: `  source <(sluice completion bash)
  sluice completion zsh > "${fpath[1]}/_sluice"
  sluice completion fish > ~/.config/fish/completions/sluice.fish`,
		Args:      operands,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(os.Stdout, true)
			case "zsh":
				return root.GenZshCompletion(os.Stdout)
			case "fish":
				return root.GenFishCompletion(os.Stdout, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(os.Stdout)
			}
			return misuse("there is no script for %q; use one of %s", args[0], strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

var (
	completeQueue = completeFrom("/v1/queues", 0)
	completeQuota = completeFrom("/v1/quotas", 0)
)

// completeFrom completes the operand at a position with the names in a list route.
func completeFrom(path string, position int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (matches []string, _ cobra.ShellCompDirective) {
		if len(args) == position {
			for _, name := range listNames(cmd, path) {
				if strings.HasPrefix(name, typed) {
					matches = append(matches, name)
				}
			}
		}
		return matches, cobra.ShellCompDirectiveNoFileComp
	}
}

// listNames is empty on any failure: a prompt is no place for an error.
func listNames(cmd *cobra.Command, path string) (names []string) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := dial(ctx, cmd)
	if err != nil {
		return nil
	}
	defer c.Close()
	var items []struct{ Name string }
	if body, err := c.Do(ctx, http.MethodGet, path, nil); err != nil || json.Unmarshal(body, &items) != nil {
		return nil
	}
	for _, item := range items {
		names = append(names, item.Name)
	}
	return names
}
