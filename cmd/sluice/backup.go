package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/replica"
)

const barInterval = 100 * time.Millisecond

type backupDocument struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the cluster's state into a file, while it serves",
		Long: `Copy the messages, the policy and the users into FILE, with all that was confirmed before now.

The copy comes over the HTTP port, which is taken to be one above the client port in --server.
If it breaks off, as when a node finds its files damaged, it starts again on the next node.`,
		Example: `  sluice backup monday.sluice
  sluice backup monday.sluice --url https://n1.example.com:8443`,
		Args: operands,
	}
	base := cmd.Flags().String("url", "", "a node's HTTP port, if it is elsewhere")
	force := cmd.Flags().BoolP("force", "f", false, "replace FILE without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path := args[0]
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return misuse("%s is not a regular file; name one to write the backup to", path)
		} else if err == nil && !*force {
			if err := confirm(fmt.Sprintf("Replace %q?", path)); err != nil {
				return err
			}
		}
		api, err := webAPIOf(cmd, *base)
		if err != nil {
			return err
		}
		written, err := newDownload(api).into(interruptible(cmd), path)
		if err != nil {
			return err
		}
		return report(cmd, backupDocument{path, written}, fmt.Sprintf("Wrote %s to %s.", size(written), path))
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Build a new cluster's first node from a backup",
		Long: `Check the backup in FILE, and make the empty directory --data into the only node of a new
cluster that holds it. Start that node, and then add others with --join.`,
		Example: `  sluice restore monday.sluice --data /var/lib/sluice`,
		Args:    operands,
	}
	dir := dataFlag(cmd, "the new node's data `directory`, empty or missing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		// Closing the file makes Restore fail, and so clean up after itself.
		defer context.AfterFunc(interruptible(cmd), func() { _ = file.Close() })()
		length := info.Size()
		if length == 0 {
			length = -1 // as of a pipe: the bar only counts
		}
		bar := progressBar(length, "restoring")
		err = cluster.Restore(io.TeeReader(file, bar), *dir, replica.Examiner{})
		if err = errors.Join(err, bar.Exit()); err != nil {
			return err
		}
		return report(cmd, backupDocument{args[0], bar.State().CurrentNum}, fmt.Sprintf("Restored %s. Start it with `sluice serve --data %s`.", args[0], *dir))
	}
	return cmd
}

// progressBar shows only on a terminal.
func progressBar(total int64, doing string, options ...progressbar.Option) *progressbar.ProgressBar {
	screen := io.Discard
	if isTerminal(os.Stderr) {
		screen = os.Stderr
	}
	return progressbar.NewOptions64(total, append([]progressbar.Option{
		progressbar.OptionSetDescription(doing),
		progressbar.OptionSetWriter(screen),
		progressbar.OptionShowBytes(true),
		progressbar.OptionUseIECUnits(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(barInterval),
		progressbar.OptionOnCompletion(sync.OnceFunc(func() { fmt.Fprintln(screen) })),
	}, options...)...)
}
