package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cmd/sluice/internal/planfile"
	"github.com/sluicemq/sluice/internal/admin"
	sluicehttp "github.com/sluicemq/sluice/transport/http"
)

// importRequestBytes leaves room for the row that passes it, and keeps what a failover repeats short.
const importRequestBytes = sluicehttp.MaxAssignmentBytes / 4

// planImport is one run of plan import, and its result.
type planImport struct {
	Rows int64 `json:"rows"`
	// Changed leaves out what a request did whose answer was lost.
	Changed int64 `json:"changed"`
	DryRun  bool  `json:"dry_run"`

	options planfile.Options
}

func planImportCommand() *cobra.Command {
	var im planImport
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Put keys on plans from a CSV file",
		Long: `Put keys on plans from FILE, or standard input for "-": CSV with a key and a plan on each line, as a
spreadsheet saves it or "sluice plan list PLAN" prints it. Keys that the file leaves out keep their plans.

It checks the whole file before it changes anything. An import that is cut short can be run again.`,
		Example: `  sluice plan import customers.csv --dry-run
  sluice plan import customers.csv
  printf 'shop-7,pro\nshop-9,free\n' | sluice plan import -`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := im.run(cmd, args[0]); err != nil {
				return fmt.Errorf("%s: %w", inputName(args[0]), err)
			}
			rows := fmt.Sprint(im.Rows, " ", english.PluralWord(int(im.Rows), "row", ""))
			if im.DryRun {
				return report(cmd, im, fmt.Sprintf("would import %s\ndry run: nothing was changed", rows))
			}
			return report(cmd, im, fmt.Sprintf("imported %s; %d changed a key's plan", rows, im.Changed))
		},
	}
	cmd.Flags().BoolVar(&im.DryRun, "dry-run", false, "check the file and change nothing")
	cmd.Flags().BoolVar(&im.options.KeepLast, "keep-last", false, "where a key is given with different plans, let its last line count")
	cmd.Flags().BoolVar(&im.options.UnsetEmpty, "unset-empty", false, "take a key whose plan is empty off its plan")
	return cmd
}

func (im *planImport) run(cmd *cobra.Command, path string) (err error) {
	input := os.Stdin
	if path != "-" {
		if input, err = os.Open(path); err != nil {
			return errors.Unwrap(err) // the caller names the file
		}
		defer input.Close()
	}
	content, discard, err := planfile.Rereadable(input)
	if err != nil {
		return err
	}
	defer discard()
	c, err := dial(cmd.Context(), cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	plans, err := fetch[[]admin.PlanInfo](cmd.Context(), c, get(plansPath))
	if err != nil {
		return err
	}
	for _, plan := range plans {
		if len(plan.Quotas) > 0 {
			im.options.Plans = append(im.options.Plans, plan.Name)
		}
	}
	file, err := planfile.Open(content, im.options)
	if err != nil {
		return fmt.Errorf("%w (nothing was changed)", err)
	}
	if im.Rows = file.Len(); im.DryRun || im.Rows == 0 {
		return nil
	}
	return im.send(interruptible(cmd), c, file)
}

func (im *planImport) send(ctx context.Context, c *client.Client, file *planfile.File) (err error) {
	bar := progressBar(im.Rows, "importing", progressbar.OptionShowBytes(false))
	var list []byte
	var listed, made int64
	defer func() {
		if err == nil {
			return
		}
		if _ = bar.Exit(); ctx.Err() != nil { // a bar that cannot be drawn fails no import
			err = errors.New("interrupted")
		}
		err = fmt.Errorf("%w\nAt least %d of %d rows are imported. Importing the file again does no harm", err, made, im.Rows)
	}()
	for row, err := range file.Rows() {
		if err != nil {
			return err
		}
		item, err := json.Marshal(row.Assignment)
		if err != nil {
			return err
		}
		list, listed = append(append(list, ','), item...), listed+1
		if len(list) < importRequestBytes && listed < im.Rows {
			continue
		}
		list[0] = '['
		answer, err := assign(ctx, c, append(list, ']'))
		if err != nil {
			return err
		}
		// The client may still hold the list, if a request was lost.
		list, made, im.Changed = nil, listed, im.Changed+answer.Changed
		_ = bar.Set64(made)
	}
	if made != im.Rows {
		return errors.New("the file has changed since it was checked")
	}
	return nil
}
