package main

import (
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/node"
)

const (
	defaultPeerPort = 7402

	minMemoryLimit = 1 << 20
	maxMemoryLimit = 1 << 50
	maxMessageSize = 32 << 20
)

// nodeFlags are the settings that serve and dev share.
type nodeFlags struct {
	// set is a FlagSet of its own, so that the root's flags are not taken for settings.
	set    *pflag.FlagSet
	config node.Config

	adminPasswordFile string
	logLevel          slog.Level
	logJSON           bool
}

func newNodeFlags(logLevel slog.Level) *nodeFlags {
	f := &nodeFlags{set: pflag.NewFlagSet("node", pflag.ContinueOnError)}
	flags, b, c := f.set, &f.config.Broker, &f.config.Cluster
	c.Version = version()
	flags.String(configFlag, "", "YAML `file` whose keys are these flags")

	c.Bind = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	flags.Var(&value{"ip", c.Bind.String(), func(text string) (err error) {
		if c.Bind, err = netip.ParseAddr(text); err != nil {
			return fmt.Errorf("%.60q is not an IP address; use one such as 127.0.0.1, or 0.0.0.0 for all, with no port", text)
		}
		return nil
	}}, "bind", "address of every listener")
	flags.BoolVar(&f.config.Auth.AllowAnonymous, "allow-anonymous", false, "let anyone who gives no user name do anything, even off loopback or once there are users")
	flags.StringVar(&f.adminPasswordFile, "admin-password-file", "", "`file` with the password of a first user, admin, who is added if the cluster has no users")
	flags.StringVar(&f.config.TLSCert, "tls-cert", "", "PEM `file` with the certificate chain for every client-facing port; read again when it changes")
	flags.StringVar(&f.config.TLSKey, "tls-key", "", "PEM `file` with that certificate's key")
	flags.StringSliceVar(&f.config.Hosts, "allow-host", nil, "further host `names` that the HTTP port answers to, or * for any")
	f.config.Ports = map[string]int{}
	for _, p := range node.Protocols() {
		f.portFlag(p)
	}
	intFlag(flags, &c.PeerPort, "peer-port", defaultPeerPort, 0, math.MaxUint16, "port for replication between nodes")
	intFlag(flags, &c.GossipPort, "gossip-port", cluster.DefaultGossipPort, 0, math.MaxUint16, "port, TCP and UDP, on which nodes find each other")

	sizeFlag(flags, &b.MemoryLimit, "memory-limit", broker.DefaultMemoryLimit, minMemoryLimit, maxMemoryLimit,
		"memory for messages; the process needs up to "+size(memoryOverhead)+" more")
	intFlag(flags, &b.ProducerShare, "producer-share", broker.DefaultProducerShare, 1, 99,
		"percent of that memory for publishes; deliveries get the rest")
	sizeFlag(flags, &b.MaxMessage, "max-message", broker.DefaultMaxMessage, 1, maxMessageSize, "largest message")
	intFlag(flags, &b.MaxConnections, "max-connections", broker.DefaultMaxConnections, 1, unbounded, "most client connections")
	intFlag(flags, &b.MaxUserConnections, "max-user-connections", 0, 0, unbounded, "most connections of one user (default no limit of its own)")
	intFlag(flags, &b.MaxUnacked, "max-unacked", broker.DefaultMaxUnacked, 1, unbounded, "most messages that one consumer may hold")
	flags.Var(choice(func(store string) { c.LogStore = store }, "", raftlog.WAL, raftlog.Bolt), "log-store",
		"where the Raft log is kept (default what the data directory has, or wal)")
	durationFlag(flags, &f.config.DrainTimeout, "drain-timeout", node.DefaultDrainTimeout, minDuration,
		"how long clients get to finish after SIGTERM")

	flags.BoolVar(&f.config.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the HTTP port")
	flags.TextVar(&f.logLevel, "log-level", logLevel, "`level`: debug, info, warn or error")
	flags.Var(choice(func(format string) { f.logJSON = format == "json" }, "text", "text", "json"), "log-format", "format of the log on standard error")
	return f
}

func (f *nodeFlags) portFlag(p node.Protocol) {
	f.config.Ports[p.Name] = p.DefaultPort
	help := "port for " + p.Help
	if p.Optional {
		help += ", or off"
	}
	f.set.Var(&value{"port", fmt.Sprint(p.DefaultPort), func(text string) error {
		if p.Optional && strings.EqualFold(text, "off") {
			delete(f.config.Ports, p.Name)
			return nil
		}
		port, err := parseInt(text, 0, math.MaxUint16)
		f.config.Ports[p.Name] = int(port)
		return err
	}}, p.Name+"-port", help)
}

// load completes the config from the environment and the file, and prepares the process to
// run that many nodes.
func (f *nodeFlags) load(nodes int) error {
	if err := loadSettings(f.set); err != nil {
		return err
	}
	b, c := &f.config.Broker, &f.config.Cluster
	if err := f.completeAccess(); err != nil {
		return err
	}

	options := &slog.HandlerOptions{Level: f.logLevel}
	c.Logger = slog.New(slog.NewTextHandler(os.Stderr, options))
	if f.logJSON {
		c.Logger = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	relaxTimers()
	b.MemoryLimit = limitMemory(b.MemoryLimit, nodes, c.Logger)
	return nil
}

// completeAccess refuses a node that would found a cluster without users off loopback. One that
// has data or only joins must first catch up to know, and the broker stops it then.
func (f *nodeFlags) completeAccess() (err error) {
	b, c := &f.config.Auth, &f.config.Cluster
	if (f.config.TLSCert == "") != (f.config.TLSKey == "") {
		return misuse("TLS needs both --tls-cert and --tls-key")
	}
	if f.adminPasswordFile != "" {
		if b.AdminPassword, err = readPassword(f.adminPasswordFile); err != nil {
			return err
		}
		if err := auth.CheckPassword(b.AdminPassword); err != nil {
			return misuse("%s: %w", f.adminPasswordFile, err)
		}
		return nil
	}
	mayFound := (c.Dir == "" || !datadir.Exists(c.Dir)) && (len(c.Join) == 0 || c.Expect > 0)
	if mayFound && !c.Bind.IsLoopback() && !b.AllowAnonymous {
		return misuse("on %v anyone who can reach this machine could read, publish and delete; pass --admin-password-file "+
			"to add a first user, --join without --expect to enter a cluster that has users, or --allow-anonymous if the network is trusted", c.Bind)
	}
	return nil
}
