package main

import (
	"net/url"
	"os"

	"github.com/spf13/cobra"

	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

func exportCommand() *cobra.Command {
	var withTag bool
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print the cluster's policy as a file for apply",
		Example: `  sluice export > policy.yaml
  sluice export --with-tag > policy.yaml`,
		Args: operands,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query := url.Values{}
			if withTag {
				query.Set("with_tag", "true")
			}
			if !wantsJSON(cmd) {
				query.Set("format", "yaml")
			}
			answer, err := get("/v1/policy?" + query.Encode()).send(cmd)
			switch {
			case err != nil:
				return err
			case withTag && sluicehttp.PinnedTag(answer) == "" && !hasField(answer, "tag"):
				return olderNode("--with-tag")
			case wantsJSON(cmd):
				return showAnswer(cmd, answer, say(""))
			}
			_, err = os.Stdout.Write(answer)
			return err
		},
	}
	cmd.Flags().BoolVar(&withTag, "with-tag", false, "begin with a line that has apply refuse the file once the policy has changed")
	return cmd
}
