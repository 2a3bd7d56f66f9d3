package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/activemq"
)

func importCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Translate an activemq.xml into a policy file",
		Long: `Print the policy that matches an ActiveMQ configuration: FILE, or standard input for "-".
A pasted fragment will do. Comments at the end give the flags for each node, and list every
setting that was not carried over. No cluster is needed, and none is changed.`,
		Example: `  sluice import activemq.xml > policy.yaml
  sluice apply policy.yaml --dry-run`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readFile(args[0], activemq.MaxFileBytes)
			if err != nil {
				return err
			}
			result, err := activemq.Import(file)
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			if limit := result.Node.MemoryLimit; limit != nil && (*limit < minMemoryLimit || *limit > maxMemoryLimit) {
				usable := min(max(*limit, minMemoryLimit), maxMemoryLimit)
				fmt.Fprintf(os.Stderr, "sluice: a node cannot have a memory limit of %s, so it is given as %s\n", limit, usable)
				result.Node.MemoryLimit = &usable
			}
			return report(cmd, result, string(result.YAML()))
		},
	}
}
