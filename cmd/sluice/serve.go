package main

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/node"
)

// maxClusterSize is far above any sensible count of voters; it catches a mistyped number.
const maxClusterSize = 99

const defaultDataDir = "sluice-data"

func serveCommand() *cobra.Command {
	f := newNodeFlags(slog.LevelInfo)
	flags, c := f.set, &f.config.Cluster
	flags.StringVar(&c.Name, "name", "", "this node's name, unique in the cluster (default the host name)")
	flags.StringVar(&c.Dir, "data", defaultDataDir, "`directory` for this node's data")
	flags.StringVar(&c.Advertise, "advertise", "", "`host` at which other nodes reach this one (default the bind address)")
	flags.StringSliceVar(&c.ClientAddresses, "client-address", nil,
		"where clients reach this node, as `HOST:PORT,...` (default the advertised host and the client port)")
	flags.StringSliceVar(&c.Join, "join", nil, "nodes to look for, as `HOST[:GOSSIP-PORT],...`; may include this one")
	intFlag(flags, &c.Expect, "expect", 0, 0, maxClusterSize, "how many nodes must meet to form a new cluster")
	intFlag(flags, &c.Voters, "voters", cluster.DefaultVoters, 1, maxClusterSize, "most nodes that vote; the others only serve clients")
	secretFile := flags.String("cluster-secret-file", "", "`file` with the secret that all nodes share; created if missing")

	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node",
		Long: `Run a node until SIGTERM or SIGINT, on which it lets clients finish and hands over leadership.

Every flag is also an environment variable (--memory-limit is SLUICE_MEMORY_LIMIT) and a key in
the --config file. A flag wins over the environment, and the environment over the file.`,
		Example: `  sluice serve
  sluice serve --name n1 --data /var/lib/sluice --bind 10.0.0.1 --admin-password-file /etc/sluice/admin \
      --join 10.0.0.1,10.0.0.2,10.0.0.3 --expect 3 --cluster-secret-file /etc/sluice/secret
  sluice serve --config node.yaml`,
		Args:    operands,
		PreRunE: refuseLogin,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.load(1); err != nil {
				return err
			}
			if err := completeCluster(c, *secretFile); err != nil {
				return err
			}
			c.Damage, f.config.Halt = os.Getenv(damageVariable), halt
			return serve(interruptible(cmd), f.config)
		},
	}
	cmd.Flags().AddFlagSet(flags)
	return cmd
}

func completeCluster(c *cluster.Config, secretFile string) (err error) {
	for i, seed := range c.Join {
		c.Join[i] = strings.TrimSpace(seed)
	}
	c.Join = slices.DeleteFunc(c.Join, func(seed string) bool { return seed == "" })
	for i, address := range c.ClientAddresses {
		c.ClientAddresses[i] = strings.TrimSpace(address)
		if !dialable(c.ClientAddresses[i]) {
			return misuse("--client-address has %.80q, which a client cannot dial; use HOST:PORT, such as n1.example.com:7400", address)
		}
	}
	if c.Name == "" {
		if c.Name, err = os.Hostname(); err != nil {
			return misuse("the host name is unknown (%w); pass --name", err)
		}
	}
	if secretFile != "" {
		c.Secret, err = cluster.LoadSecret(secretFile)
	} else if len(c.Join) > 0 || c.Expect > 1 {
		err = misuse("the nodes of a cluster need the same secret; give each --cluster-secret-file with a copy of one file, which the first creates")
	}
	return err
}

func dialable(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(port, 10, 16)
	ip, _ := netip.ParseAddr(host) // a name gives the zero address
	return err == nil && badPort == nil && number > 0 && host != "" && !ip.IsUnspecified() && !strings.ContainsAny(host, "/@ ")
}

func serve(ctx context.Context, config node.Config) error {
	n, err := node.Start(config)
	if err != nil {
		return carryOn(err)
	}
	c := config.Cluster
	started := []any{"name", c.Name, "version", c.Version, "data", c.Dir, "memory_limit", size(config.Broker.MemoryLimit)}
	for _, p := range node.Protocols() {
		if addr := n.Addr(p.Name); addr.IsValid() {
			started = append(started, p.Name, addr)
		}
	}
	c.Logger.Info("listening", started...)
	go func() { // a stalled disk would hold it up, and the process must still end
		if n.WaitReady(ctx) == nil {
			c.Logger.Info("ready")
		}
	}()

	select {
	case <-ctx.Done():
		c.Logger.Info("stopping; a second signal ends the process at once")
	case <-n.Done():
		_ = carryOn(n.Err()) // if it returns, Close gives the cause
	}
	return n.Close()
}
