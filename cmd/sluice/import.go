package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/activemq"
)

func importCommand() *cobra.Command {
	var properties []string
	var addUsers, acceptLosses bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Translate an activemq.xml into a policy file",
		Long: `Print the policy that matches an ActiveMQ configuration: FILE, or standard input for "-".
A pasted fragment will do. Files that it names, such as credentials.properties, are looked for
beside it too. Comments at the end give the flags for each node and the users' rights, and list
every setting that was not carried over. No password is printed.

If it must leave out something that would lose or misroute messages or clients, it says so
first, prints the policy all the same, and exits 1.

Only --add-users needs a cluster, or changes one.`,
		Example: `  sluice import activemq.xml > policy.yaml
  sluice apply policy.yaml --dry-run
  sluice import conf/activemq.xml --properties prod.properties --add-users > policy.yaml`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := importFile(args[0], properties)
			if err != nil {
				return err
			}
			losses := result.Losses()
			if len(losses) > 0 {
				fmt.Fprintln(os.Stderr, "sluice: this policy would lose or misroute messages or clients:")
			}
			for _, loss := range losses {
				fmt.Fprintln(os.Stderr, " ", printable(loss.String()))
			}
			fitMemoryLimit(&result.Node)
			if err := report(cmd, result, string(result.YAML())); err != nil {
				return err
			}
			switch {
			case len(losses) > 0 && !acceptLosses:
				return lossError(len(losses), addUsers)
			case addUsers:
				return addImportedUsers(cmd, result.Users)
			case len(result.Users) > 0:
				fmt.Fprintf(os.Stderr, "sluice: users are not part of a policy; --add-users adds the %s to a cluster\n", english.Plural(len(result.Users), "user", ""))
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&properties, "properties", nil, "Java properties `file` with the values of ${placeholders}; of several, the last wins")
	flags.BoolVar(&addUsers, "add-users", false, "add the users that the cluster lacks, with their passwords and rights")
	flags.BoolVar(&acceptLosses, "accept-losses", false, "go on and exit 0, though messages or clients would be lost or misrouted")
	return cmd
}

func importFile(path string, properties []string) (*activemq.Result, error) {
	file, err := readFile(path, activemq.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	around := activemq.Surroundings{Dir: filepath.Dir(path), Properties: activemq.Properties{}}
	for _, name := range properties {
		if name == "-" && path == "-" {
			return nil, misuse("standard input cannot be both FILE and --properties; name a file for one")
		}
		text, err := readFile(name, activemq.MaxFileBytes)
		if err != nil {
			return nil, err
		}
		read, err := activemq.ParseProperties(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", inputName(name), err)
		}
		maps.Copy(around.Properties, read)
	}
	result, err := activemq.Import(file, around)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

func fitMemoryLimit(node *activemq.Node) {
	if limit := node.MemoryLimit; limit != nil && (*limit < minMemoryLimit || *limit > maxMemoryLimit) {
		usable := min(max(*limit, minMemoryLimit), maxMemoryLimit)
		fmt.Fprintf(os.Stderr, "sluice: a node cannot have a memory limit of %s, so it is given as %s\n", limit, usable)
		node.MemoryLimit = &usable
	}
}

func lossError(count int, addUsers bool) error {
	cause := english.Plural(count, "setting", "") + " could not be carried over"
	if addUsers {
		cause += ", so no user was added"
	}
	return fmt.Errorf("%s; mend what is listed above, or pass --accept-losses", cause)
}
