package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/internal/node"
)

const (
	devNodes = 3
	// devPortStep separates one node's ports from the next one's, as in docker-compose.yml.
	devPortStep = 10
)

func devCommand() *cobra.Command {
	f := newNodeFlags(slog.LevelError)
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a throwaway cluster of three nodes",
		Long: `Run three real nodes in this process, with data that is deleted when it ends.

The first node has the usual ports, and each of the others has ports 10 higher.`,
		Example: `  sluice dev
  sluice dev --bind 127.0.0.2 --log-level info`,
		Args:    operands,
		PreRunE: refuseLogin,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.load(devNodes); err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "sluice-dev")
			if err != nil {
				return err
			}
			return errors.Join(dev(interruptible(cmd), f.config, dir), os.RemoveAll(dir))
		},
	}
	cmd.Flags().AddFlagSet(f.set)
	return cmd
}

func dev(ctx context.Context, shared node.Config, dir string) error {
	shared.Cluster.Expect = devNodes
	shared.Cluster.Secret = []byte(rand.Text() + rand.Text())
	var nodes []*node.Node
	ended := make(chan *node.Node, devNodes)
	for i := range devNodes {
		n, err := node.Start(devConfig(shared, dir, i))
		if err != nil {
			return err
		}
		defer n.Kill() // the data is about to go, so there is nothing to hand over
		nodes = append(nodes, n)
		shared.Cluster.Join = append(slices.Clip(shared.Cluster.Join), n.GossipAddr())
		go func() {
			<-n.Done()
			ended <- n
		}()
	}
	for _, n := range nodes {
		if err := n.WaitReady(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	if ctx.Err() == nil {
		fmt.Print(devBanner(nodes))
	}

	select {
	case <-ctx.Done():
		return nil
	case n := <-ended:
		return n.Close()
	}
}

func devName(i int) string { return fmt.Sprintf("n%d", i+1) }

func devConfig(config node.Config, dir string, i int) node.Config {
	shift := func(port int) int {
		if port == 0 {
			return 0
		}
		return port + i*devPortStep
	}
	config.Ports = maps.Clone(config.Ports)
	for protocol, port := range config.Ports {
		config.Ports[protocol] = shift(port)
	}
	c := &config.Cluster
	c.Name, c.Dir = devName(i), filepath.Join(dir, devName(i))
	c.PeerPort, c.GossipPort = shift(c.PeerPort), shift(c.GossipPort)
	c.Logger = c.Logger.With("name", c.Name)
	return config
}

func devBanner(nodes []*node.Node) string {
	headings, rows := []any{"NODE"}, make([][]any, len(nodes))
	for _, p := range node.Protocols() {
		if nodes[0].Addr(p.Name).IsValid() {
			headings = append(headings, strings.ToUpper(p.Name))
			for i, n := range nodes {
				rows[i] = append(rows[i], n.Addr(p.Name))
			}
		}
	}
	t := newTable(headings...)
	for i, row := range rows {
		t.row(append([]any{devName(i)}, row...)...)
	}
	export := ""
	if first := nodes[0].Addr(node.Client).String(); first != defaultServer {
		export = "  export SLUICE_SERVER=" + first + "\n"
	}
	return fmt.Sprintf("Three nodes are ready. Ctrl-C stops them and deletes their data.\n\n%s\n"+
		"In another terminal:\n%s  sluice publish emails hello\n  sluice consume emails --count 1\n", t, export)
}
