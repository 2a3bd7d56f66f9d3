package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"regexp"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/network"
)

// DefaultVoters is how many nodes vote unless Config says otherwise.
const DefaultVoters = 5

// DefaultGossipPort is where a node is looked for if Config.Join names no port.
const DefaultGossipPort = gossip.DefaultPort

// Config describes a node.
type Config struct {
	// Name is what people call the node. It is unique in a cluster.
	Name string
	Dir  string
	// Bind is the address to listen on; the zero value means 127.0.0.1.
	Bind netip.Addr
	// Advertise is the host that other nodes dial, if it is not Bind.
	Advertise string
	// PeerPort and GossipPort are any free port when 0.
	PeerPort, GossipPort int
	// Join lists other nodes as host or host:gossipPort. It may include this one.
	Join []string
	// Expect is how many new nodes found a cluster together. With 0, a node founds one
	// alone if Join is empty and otherwise waits to be admitted to one.
	Expect int
	// Voters is the most nodes that vote; 0 means DefaultVoters.
	Voters int
	// Secret is shared by all nodes. If empty, a node that joins nobody keeps one in Dir.
	Secret []byte
	// LogStore is "wal" or "bolt". If empty it is what Dir already uses, or else "wal".
	LogStore string
	// Level numbers the set of commands that this build can apply. See Node.Level.
	Level uint32
	// Version and Tags are shown in Member.
	Version string
	Tags    map[string]string
	Logger  *slog.Logger
	// Network and Files are the machine's own if nil.
	Network network.Network
	Files   vfs.FS
	// Examiner reads the files of the machine that Start is to be given.
	Examiner Examiner
	// Damage is why the last run stopped, if Err matched datadir.ErrDamaged. The node then opens
	// none of its data, and waits to be rebuilt.
	Damage string

	// keepsSecret says that Secret is the one in Dir.
	keepsSecret bool

	// Tests scale these down.
	retention  retention
	stuckApply time.Duration
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// complete checks a Config and fills in its defaults.
func (c *Config) complete() (seeds []gossip.Seed, err error) {
	switch {
	case !validName.MatchString(c.Name):
		return nil, fmt.Errorf("node name %q: use up to 128 letters, digits, dots, dashes and underscores", c.Name)
	case c.Dir == "":
		return nil, errors.New("a node needs a data directory")
	case c.Examiner == nil:
		return nil, errors.New("a node needs an examiner for its state")
	case c.Expect < 0 || c.Voters < 0:
		return nil, fmt.Errorf("expecting %d nodes with %d voters: neither can be negative", c.Expect, c.Voters)
	case min(c.PeerPort, c.GossipPort) < 0 || max(c.PeerPort, c.GossipPort) > math.MaxUint16:
		return nil, fmt.Errorf("peer port %d, gossip port %d: ports run from 0 to 65535", c.PeerPort, c.GossipPort)
	case c.LogStore != "" && c.LogStore != raftlog.WAL && c.LogStore != raftlog.Bolt:
		return nil, fmt.Errorf("log store %q: choose %s or %s", c.LogStore, raftlog.WAL, raftlog.Bolt)
	case len(c.Secret) == 0 && (len(c.Join) > 0 || c.Expect > 1):
		return nil, errors.New("joining other nodes needs a cluster secret; give every node the same secret file")
	}
	for _, text := range c.Join {
		seed, err := gossip.ParseSeed(text, uint16(cmp.Or(c.GossipPort, gossip.DefaultPort)))
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, seed)
	}
	if len(seeds) == 0 {
		c.Expect = max(c.Expect, 1)
	}
	c.Bind = cmp.Or(c.Bind, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	c.Voters = cmp.Or(c.Voters, DefaultVoters)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.retention = cmp.Or(c.retention, usualRetention())
	c.stuckApply = cmp.Or(c.stuckApply, stuckApply)
	return seeds, nil
}

// raftTimeout is Raft's own patience with a leader, an election and a quorum. It is long,
// to outlast a stalled disk; failover is quick because election.go does not wait for it.
const raftTimeout = 3 * time.Second

func raftConfig(id string, logger hclog.Logger) *raft.Config {
	return &raft.Config{
		ProtocolVersion:    raft.ProtocolVersionMax,
		LocalID:            raft.ServerID(id),
		Logger:             logger,
		HeartbeatTimeout:   raftTimeout,
		ElectionTimeout:    raftTimeout,
		LeaderLeaseTimeout: raftTimeout,
		// An idle leader sends an empty append every one to two of these, so they are
		// also the pulse that leaderSilence is measured against.
		CommitTimeout:    100 * time.Millisecond,
		MaxAppendEntries: 16,
		BatchApplyCh:     true,
		// Raft would snapshot and trim by count; retention.go does both by bytes.
		SnapshotInterval:         time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		TrailingLogs:             math.MaxUint64,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
	}
}

// libraryLogger shows Raft's log at debug level only: it calls each missed heartbeat an
// error, and the node itself reports what an operator needs.
func libraryLogger(logger *slog.Logger) hclog.Logger {
	standard := slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	return hclog.FromStandardLogger(standard, &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
}
